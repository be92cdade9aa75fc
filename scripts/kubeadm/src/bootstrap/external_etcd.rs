//! An etcd of the operator's own, in which the cluster has one prefix.

use garboard_sdk::prelude::*;

use super::{
    etcd::{CA, CLIENT_CERTIFICATE, CLIENT_KEY, Etcd},
    settings::ExternalEtcd,
};

pub fn prefix(external: &ExternalEtcd, cluster_name: &str) -> String {
    format!("/{}", external.prefix.as_deref().unwrap_or(cluster_name).trim_matches('/'))
}

/// `0` follows `/`, so the range holds `/prod/…` and not `/prod-2/…`.
fn range(prefix: &str) -> Result<Json> {
    let [key, range_end] = ['/', '0'].map(|last| Value::from(format!("{prefix}{last}")).base64());
    Ok(json!({ "key": key?, "range_end": range_end? }))
}

/// How many keys stand under the prefix, and the member that said so.
pub fn count(node: &Node, external: &ExternalEtcd, prefix: &str) -> Result<(u64, Etcd)> {
    let mut question = range(prefix)?;
    question["count_only"] = true.into();
    let mut failures = Vec::new();
    for url in &external.endpoints {
        let etcd = Etcd::external(node, url, external);
        match etcd.send(http::observe, "kv/range", question.clone()).and_then(|answer| answer.json::<Json>())
        {
            Ok(answer) if answer["header"].is_object() => {
                return Ok((answer["count"].as_str().unwrap_or("0").parse()?, etcd));
            }
            Ok(_) => failures.push(format!("{url} did not answer as etcd does")),
            Err(error) if error.may_pass() => failures.push(error.message),
            Err(error) => return Err(error),
        }
    }
    bail!("no member of etcd said whether {prefix}/ is free: {}", failures.join("; "))
}

/// A new cluster would take an old one's objects for its own.
pub fn refuse_old_keys(node: &Node, external: &ExternalEtcd, prefix: &str) -> Result<()> {
    let (count, _) = count(node, external, prefix)?;
    ensure!(
        count == 0,
        "etcd has {count} keys of an earlier cluster under {prefix}/. Choose another `external_etcd.prefix` \
         or, if that cluster is gone for good, `garboard run reset` deletes them"
    );
    Ok(())
}

pub fn delete_keys(node: &Node, external: &ExternalEtcd, prefix: &str) -> Result<()> {
    let (count, etcd) = count(node, external, prefix)?;
    if count > 0 {
        report::note(format!("etcd's {count} keys under {prefix}/ go"));
        etcd.send(http::change, "kv/deleterange", range(prefix)?)?;
    }
    Ok(())
}

/// The API server reads its client certificate for each connection, so a renewed one needs no restart.
pub fn place_certificates(node: &Node, external: &ExternalEtcd) -> Result<()> {
    let files = [
        (CA, 0o644, external.ca.clone()),
        (CLIENT_CERTIFICATE, 0o644, external.certificate.clone()),
        (CLIENT_KEY, 0o600, Value::from(&external.key)),
    ];
    write_all(files.map(|(path, mode, content)| (node.file(path).sudo().mode(mode), content))).map(drop)
}
