//! An etcd of the operator's own, in which the cluster has one prefix.

use super::{ClientFiles, Etcd};
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
pub struct ExternalEtcd {
    /// Its members' client URLs.
    pub endpoints: Vec<String>,
    /// The PEM certificate of the authority that signed theirs.
    pub ca: Value,
    /// The API servers' PEM client certificate.
    pub certificate: Value,
    /// Its PEM key.
    pub key: Secret,
    /// Where a new cluster's keys go [`/` and the cluster's name].
    pub prefix: Option<String>,
    /// Each control plane lists another endpoint first.
    #[serde(default)]
    pub rotate: bool,
}

impl ExternalEtcd {
    pub fn prefix(&self, cluster_name: &str) -> String {
        format!("/{}", self.prefix.as_deref().unwrap_or(cluster_name).trim_matches('/'))
    }

    /// How many keys stand under the prefix, and the member that said so.
    fn count(&self, node: &Node, prefix: &str) -> Result<(u64, Etcd)> {
        let mut question = range(prefix)?;
        question["count_only"] = true.into();
        let mut failures = Vec::new();
        for url in &self.endpoints {
            let (ca, certificate, key) = (self.ca.clone(), self.certificate.clone(), self.key.clone());
            let base = url.trim_end_matches('/').into();
            let etcd = Etcd { via: node.clone(), url: base, ca, certificate, key };
            let answer = etcd.send(http::observe, "kv/range", question.clone());
            match answer.and_then(|answer| answer.json::<Json>()) {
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
    pub fn refuse_old_keys(&self, node: &Node, prefix: &str) -> Result<()> {
        let (count, _) = self.count(node, prefix)?;
        ensure!(
            count == 0,
            "etcd has {count} keys of an earlier cluster under {prefix}/. Choose another `external_etcd.prefix` \
             or, if that cluster is gone for good, `garboard run reset` deletes them"
        );
        Ok(())
    }

    pub fn delete_keys(&self, node: &Node, prefix: &str) -> Result<()> {
        let (count, etcd) = self.count(node, prefix)?;
        if count > 0 {
            report::note(format!("etcd's {count} keys under {prefix}/ go"));
            etcd.send(http::change, "kv/deleterange", range(prefix)?)?;
        }
        Ok(())
    }

    /// The API server reads its client certificate for each connection, so a renewed one needs no restart.
    pub fn place_certificates(&self, node: &Node, files: &ClientFiles) -> Result<()> {
        let files = [
            (files.ca, 0o644, self.ca.clone()),
            (files.certificate, 0o644, self.certificate.clone()),
            (files.key, 0o600, Value::from(&self.key)),
        ];
        write_all(files.map(|(path, mode, content)| (node.file(path).sudo().mode(mode), content))).map(drop)
    }
}

/// `0` follows `/`, so the range holds `/prod/…` and not `/prod-2/…`.
fn range(prefix: &str) -> Result<Json> {
    let [key, range_end] = ['/', '0'].map(|last| Value::from(format!("{prefix}{last}")).base64());
    Ok(json!({ "key": key?, "range_end": range_end? }))
}
