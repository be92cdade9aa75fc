//! The action `status`: one table, of as much as can be seen.

use std::time::{SystemTime, UNIX_EPOCH};

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    bootstrap::{connect, discover, quorum::Quorum, settings::Component, traces::Traces},
    certificate::Certificate,
    facts::Facts,
    node_object::NodeObject,
    roles,
    version::Version,
};

const UNKNOWN: &str = "unknown";

/// What a node says of itself.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    control_plane: String,
    certificates_end: String,
}

fn key(node: &Node) -> String {
    format!("status/{}", node.name)
}

/// A node that doesn't answer is a warning, so that the table still comes.
pub fn look(node: &Node, settings: &Settings) -> Result<()> {
    match see(node, settings) {
        Ok(seen) => state::this_run().set_json(&key(node), &seen),
        Err(error) if error.may_pass() => {
            report::warn(error.message);
            Ok(())
        }
        Err(error) => Err(error),
    }
}

fn see(node: &Node, settings: &Settings) -> Result<Seen> {
    let facts = Facts::of(Facts::command(node, "read the certificates", include_str!("status.sh")))?;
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
    let near = ends.iter().filter(|(end, _)| *end < now + settings.maintain.certificate_warning.0);
    for (end, path) in near {
        let remedy = match *path {
            path if path.ends_with("ca.crt") => "no action renews a CA",
            path if path.ends_with("kubelet-client-current.pem") => {
                "the kubelet should have renewed it; `rejoin` does"
            }
            path if path.ends_with("/kubelet.conf") => "`rejoin` renews it",
            _ => "`garboard run renew-certs` renews it",
        };
        report::warn(format!(
            "{path} {} on {}; {remedy}",
            if *end < now { "ended" } else { "ends" },
            day(*end)
        ));
    }
    let image = Traces::of(node)?.image(Component::KubeApiserver)?;
    Ok(Seen {
        control_plane: image
            .as_deref()
            .and_then(Version::of_image)
            .map(|it| it.to_string())
            .unwrap_or_default(),
        certificates_end: ends.first().map(|(end, _)| day(*end)).unwrap_or_default(),
    })
}

fn day(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string().chars().take(10).collect()
}

/// Unlike `discover`, it waits for nothing.
fn ask_cluster(settings: &Settings) -> Result<(Vec<NodeObject>, Quorum)> {
    let node = discover::first_that_serves(settings.bootstrap.kubeadm.timeouts.probe)?;
    let node = node.context("no control plane serves the API")?;
    let traces = Traces::of(&node)?;
    connect::publish(&node, &traces.api_url()?)?;
    let quorum = match traces.has(&Component::Etcd.manifest()) {
        true => Quorum::seen_from(node, settings)?,
        false => Quorum { members: Vec::new() },
    };
    Ok((NodeObject::all()?, quorum))
}

pub fn table(settings: &Settings) -> Result<()> {
    let asked = ask_cluster(settings);
    let (objects, members) =
        asked.as_ref().map_or((&[][..], &[][..]), |(objects, quorum)| (objects, &quorum.members));
    let all = inventory::nodes("all")?;
    let row = |name: &str,
               role: &str,
               object: Option<&NodeObject>,
               member: Option<&(_, Option<String>)>,
               seen: Seen| {
        let status =
            object.map_or(if asked.is_ok() { "not joined" } else { UNKNOWN }.into(), NodeObject::status);
        let kubelet = object.and_then(NodeObject::kubelet_version).map(|version| version.to_string());
        let etcd =
            member.map(|(_, trouble)| if trouble.is_some() { "unhealthy" } else { "voter" }.to_owned());
        [
            name.into(),
            role.into(),
            status,
            kubelet.unwrap_or_default(),
            seen.control_plane,
            etcd.unwrap_or_default(),
            seen.certificates_end,
        ]
    };
    let mut rows = Vec::new();
    for node in roles::chosen()? {
        let unknown = Seen { certificates_end: UNKNOWN.into(), ..Seen::default() };
        rows.push(row(
            &node.name,
            if node.is_control_plane() { "control-plane" } else { "worker" },
            objects.iter().find(|object| object.is(&node)),
            members.iter().find(|(member, _)| member.is(&node, &node.cluster_address)),
            state::this_run().get_json(&key(&node))?.unwrap_or(unknown),
        ));
    }
    let strange_nodes = objects.iter().filter(|object| !all.iter().any(|node| object.is(node)));
    let strange_members =
        members.iter().filter(|(member, _)| !all.iter().any(|node| member.is(node, &node.cluster_address)));
    let mut strangers: Vec<_> = strange_nodes.map(|object| object.metadata.name.clone()).collect();
    strangers.extend(strange_members.map(|(member, _)| member.title()));
    strangers.sort();
    strangers.dedup();
    for name in strangers {
        let object = objects.iter().find(|object| object.metadata.name == name);
        let member = members.iter().find(|(member, _)| member.title() == name);
        rows.push(row(&name, "not in the inventory", object, member, Seen::default()));
    }
    report::table(
        "Cluster",
        ["node", "role", "status", "kubelet", "API server", "etcd", "certificates end"],
        rows,
    );
    let (_, quorum) = asked?;
    quorum.troubles().iter().for_each(report::warn);
    Ok(())
}
