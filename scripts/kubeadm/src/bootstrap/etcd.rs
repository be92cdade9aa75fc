//! etcd, by its JSON gateway and through a control plane's SSH connection, so that no etcdctl is needed.

use garboard_sdk::prelude::*;

use super::{address, health, settings::ExternalEtcd};
use crate::{Settings, roles};

pub const CA: &str = "/etc/kubernetes/pki/etcd/ca.crt";
pub const CLIENT_CERTIFICATE: &str = "/etc/kubernetes/pki/apiserver-etcd-client.crt";
pub const CLIENT_KEY: &str = "/etc/kubernetes/pki/apiserver-etcd-client.key";

#[derive(Deserialize)]
pub struct Member {
    /// In decimal.
    #[serde(rename = "ID")]
    id: String,
    /// Empty until it has started.
    #[serde(default)]
    name: String,
    #[serde(default, rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

impl Member {
    fn is(&self, node: &Node, ip: &str) -> bool {
        self.name == roles::kubernetes_name(node) || self.peer_urls.contains(&address::url(ip, 2380))
    }
}

pub struct Etcd {
    via: Node,
    url: String,
    ca: Value,
    certificate: Value,
    key: Secret,
}

impl Etcd {
    /// The member on this control plane.
    pub fn on(node: Node) -> Result<Self> {
        let missing = |path: &str| format!("{} has no {path}", node.name);
        let read =
            |path: &str| node.file(path).sudo().read()?.with_context(|| missing(path)).map(Value::from);
        let key = node.file(CLIENT_KEY).sudo().read_secret()?.with_context(|| missing(CLIENT_KEY))?;
        let (ca, certificate) = (read(CA)?, read(CLIENT_CERTIFICATE)?);
        Ok(Self { via: node, url: "https://127.0.0.1:2379".into(), ca, certificate, key })
    }

    fn send(
        &self,
        request: fn(&str, String) -> http::Request,
        path: &str,
        body: Json,
    ) -> Result<http::Response> {
        let request = request("POST", format!("{}/v3/{path}", self.url)).via(&self.via).trust(&self.ca);
        let response = request.client_certificate(&self.certificate, &self.key).json(&body)?.send()?;
        response.check()?;
        Ok(response)
    }

    fn members(&self) -> Result<Vec<Member>> {
        #[derive(Deserialize)]
        struct List {
            members: Vec<Member>,
        }
        Ok(self.send(http::observe, "cluster/member/list", json!({}))?.json::<List>()?.members)
    }

    /// Refuses a join that etcd's members would make fail. `is_blank` means that the node has no data.
    pub fn make_room(&self, node: &Node, ip: &str, is_blank: bool, settings: &Settings) -> Result<()> {
        let members =
            health::patiently("etcd's members", settings).until(|| self.members().map(Look::Done))?;
        for member in members {
            let is_started = !member.name.is_empty();
            let removal = format!(
                "kubectl -n kube-system exec etcd-{} -- etcdctl --cacert {CA} \
                 --cert /etc/kubernetes/pki/etcd/server.crt --key /etc/kubernetes/pki/etcd/server.key \
                 member remove {:x}",
                roles::kubernetes_name(&self.via),
                member.id.parse::<u64>()?
            );
            match (member.is(node, ip), is_blank) {
                (true, false) => {}
                // A failed join left it, and it has never held data or a vote.
                (true, true) if member.is_learner && !is_started => {
                    self.send(http::change, "cluster/member/remove", json!({ "ID": member.id }))?;
                }
                (true, true) => bail!(
                    "{} is blank, but etcd still has a member for it. If its data is gone for good, run \
                     `{removal}` and `kubectl delete node {}`, and apply again",
                    node.name,
                    roles::kubernetes_name(node)
                ),
                (false, _) => ensure!(
                    is_started && !member.is_learner,
                    "etcd's member at {} has not finished joining, and etcd takes one at a time. \
                     Finish that join, or run `{removal}`, and apply again",
                    member.peer_urls.join(", ")
                ),
            }
        }
        Ok(())
    }

    /// Promotes the node's member if kubeadm gave up before it had caught up.
    pub fn wait_for_voter(&self, node: &Node, ip: &str, settings: &Settings) -> Result<()> {
        let timeout = settings.bootstrap.kubeadm.timeouts.wait;
        Wait::new(format!("{} to vote in etcd", node.name), timeout).every(secs(2)).until(|| {
            let members = match self.members() {
                Err(error) if error.may_pass() => return Ok(Look::NotYet(error.message)),
                members => members?,
            };
            let seen = match members.iter().find(|member| member.is(node, ip)) {
                None => "it is no member".into(),
                Some(member) if member.name.is_empty() => "its member has not started".into(),
                Some(member) if !member.is_learner => return Ok(Look::Done(())),
                Some(member) => {
                    match self.send(http::change, "cluster/member/promote", json!({ "ID": member.id })) {
                        // etcd refuses until the learner has caught up.
                        Err(error) if error.code == Code::Failed => error.message,
                        promoted => promoted.map(|_| "it was a learner".into())?,
                    }
                }
            };
            Ok(Look::NotYet(seen))
        })
    }
}

pub fn prefix(external: &ExternalEtcd, cluster_name: &str) -> String {
    format!("/{}", external.prefix.as_deref().unwrap_or(cluster_name).trim_matches('/'))
}

/// A new cluster would take an old one's objects for its own.
pub fn refuse_old_keys(node: &Node, external: &ExternalEtcd, prefix: &str) -> Result<()> {
    // `0` follows `/`, so the range holds `/prod/…` and not `/prod-2/…`.
    let [key, range_end] = ['/', '0'].map(|last| Value::from(format!("{prefix}{last}")).base64());
    let range = json!({ "key": key?, "range_end": range_end?, "count_only": true });
    let mut failures = Vec::new();
    for url in &external.endpoints {
        let ExternalEtcd { ca, certificate, key, .. } = external;
        let (ca, certificate, key) = (ca.clone(), certificate.clone(), key.clone());
        let etcd = Etcd { via: node.clone(), url: url.trim_end_matches('/').into(), ca, certificate, key };
        match etcd.send(http::observe, "kv/range", range.clone()).and_then(|answer| answer.json::<Json>()) {
            Ok(answer) if answer["header"].is_object() => {
                let count = answer["count"].as_str().unwrap_or("0");
                ensure!(
                    count == "0",
                    "etcd has {count} keys of an earlier cluster under {prefix}/. Choose another \
                     `external_etcd.prefix` or, if that cluster is gone for good, run `etcdctl del --prefix {prefix}/`"
                );
                return Ok(());
            }
            Ok(_) => failures.push(format!("{url} did not answer as etcd does")),
            Err(error) if error.may_pass() => failures.push(error.message),
            Err(error) => return Err(error),
        }
    }
    bail!("no member of etcd said whether {prefix}/ is free: {}", failures.join("; "))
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
