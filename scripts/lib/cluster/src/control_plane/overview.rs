//! One table of the cluster, of as much as can be seen.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::{
    certificate::Certificate,
    etcd::{Member, quorum::Quorum},
    prelude::*,
};

const UNKNOWN: &str = "unknown";

/// What a node says of itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Seen {
    pub control_plane: String,
    pub certificates_end: String,
}

fn key(node: &Node) -> String {
    format!("status/{}", node.name)
}

/// A node that doesn't answer is a warning, so that the table still comes.
pub fn note(node: &Node, seen: Result<Seen>) -> Result<()> {
    match seen {
        Ok(seen) => state::this_run().set_json(&key(node), &seen),
        Err(error) if error.may_pass() => {
            report::warn(error.message);
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// The day on which the first certificate ends. It warns of those that end within `warning`, with their `remedy`.
/// The facts are `file PATH DER` and `kubeconfig PATH PEM`, both in base64.
pub fn first_end(facts: &Facts, warning: TimeSpan, remedy: impl Fn(&str) -> &'static str) -> Result<String> {
    let mut ends = Vec::new();
    for (kind, line) in
        ["file", "kubeconfig"].iter().flat_map(|kind| facts.all(kind).map(move |line| (*kind, line)))
    {
        let Some((path, encoded)) = line.rsplit_once(' ') else { continue };
        let decoded = Value::from(encoded).decode_base64().and_then(Value::into_bytes).unwrap_or_default();
        let certificate = match kind {
            "file" => Ok(Certificate(decoded)),
            _ => Certificate::from_pem(&String::from_utf8_lossy(&decoded)),
        };
        match certificate.ok().and_then(|certificate| certificate.end()) {
            Some(end) => ends.push((end, path)),
            None => report::warn(format!("{path} holds no certificate that can be read")),
        }
    }
    ends.sort();
    let now = UNIX_EPOCH + UNIX_EPOCH.elapsed()?;
    for (end, path) in ends.iter().filter(|(end, _)| *end < now + warning.0) {
        let verb = if *end < now { "ended" } else { "ends" };
        report::warn(format!("{path} {verb} on {}; {}", day(*end), remedy(path)));
    }
    Ok(ends.first().map(|(end, _)| day(*end)).unwrap_or_default())
}

fn day(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string().chars().take(10).collect()
}

/// If the cluster could not be asked, the table still comes, and then the error.
pub fn table(asked: Result<(Vec<NodeObject>, Quorum)>) -> Result<()> {
    let (objects, members) =
        asked.as_ref().map_or((&[][..], &[][..]), |(objects, quorum)| (objects, &quorum.members));
    let all = inventory::nodes("all")?;
    type Health = (Member, Option<String>);
    let row = |name: &str, role: &str, object: Option<&NodeObject>, member: Option<&Health>, seen: Seen| {
        let status =
            object.map_or(if asked.is_ok() { "not joined" } else { UNKNOWN }.into(), NodeObject::status);
        let kubelet = object.and_then(NodeObject::kubelet_version).map(|version| version.to_string());
        let etcd = member.map_or("", |(_, trouble)| if trouble.is_some() { "unhealthy" } else { "voter" });
        let Seen { control_plane, certificates_end } = &seen;
        [name, role, &status, &kubelet.unwrap_or_default(), control_plane, etcd, certificates_end]
            .map(String::from)
    };
    let mut rows = Vec::new();
    for node in roles::chosen()? {
        let unknown = Seen { certificates_end: UNKNOWN.into(), ..Seen::default() };
        rows.push(row(
            &node.name,
            if node.is_control_plane() { "control-plane" } else { "worker" },
            objects.iter().find(|object| object.is(&node)),
            members.iter().find(|(member, _)| member.is_of(&node)),
            state::this_run().get_json(&key(&node))?.unwrap_or(unknown),
        ));
    }
    let strange_nodes = objects.iter().filter(|object| !all.iter().any(|node| object.is(node)));
    let strange_members = members.iter().filter(|(member, _)| !all.iter().any(|node| member.is_of(node)));
    let mut strangers: Vec<_> = strange_nodes.map(|object| object.metadata.name.clone()).collect();
    strangers.extend(strange_members.map(|(member, _)| member.title()));
    strangers.sort();
    strangers.dedup();
    for name in strangers {
        let object = objects.iter().find(|object| object.metadata.name == name);
        let member = members.iter().find(|(member, _)| member.title() == name);
        rows.push(row(&name, "not in the inventory", object, member, Seen::default()));
    }
    let heading = ["node", "role", "status", "kubelet", "API server", "etcd", "certificates end"];
    report::table("Cluster", heading, rows);
    let (_, quorum) = asked?;
    quorum.troubles().iter().for_each(report::warn);
    Ok(())
}
