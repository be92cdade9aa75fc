//! etcd, by its JSON gateway and through a control plane's SSH connection, so that no etcdctl is needed.

pub mod external;
pub mod quorum;
pub mod snapshot;

use crate::prelude::*;

/// Where a node has the files of a client of etcd.
pub struct ClientFiles<'a> {
    pub ca: &'a str,
    pub certificate: &'a str,
    pub key: &'a str,
}

#[derive(Deserialize)]
pub struct Member {
    /// In decimal.
    #[serde(rename = "ID")]
    id: String,
    /// Empty until it has started.
    #[serde(default)]
    pub name: String,
    #[serde(default, rename = "peerURLs")]
    peer_urls: Vec<String>,
    #[serde(default, rename = "clientURLs")]
    client_urls: Vec<String>,
    #[serde(default, rename = "isLearner")]
    pub is_learner: bool,
}

impl Member {
    /// By its whole name or its whole address.
    pub fn is(&self, node: &Node, ip: &str) -> bool {
        self.name == node.kubernetes_name() || self.peer_urls.contains(&address::url(ip, 2380))
    }

    pub fn is_of(&self, node: &Node) -> bool {
        self.is(node, &node.cluster_address)
    }

    pub fn title(&self) -> String {
        if self.name.is_empty() { self.peer_urls.join(", ") } else { self.name.clone() }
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
    pub fn on(node: Node, files: &ClientFiles) -> Result<Self> {
        let missing = |path: &str| format!("{} has no {path}", node.name);
        let read = |path: &str| {
            node.file(path).sudo().show_diff().read()?.with_context(|| missing(path)).map(Value::from)
        };
        let key = node.file(files.key).sudo().read_secret()?.with_context(|| missing(files.key))?;
        let (ca, certificate) = (read(files.ca)?, read(files.certificate)?);
        Ok(Self { via: node, url: "https://127.0.0.1:2379".into(), ca, certificate, key })
    }

    fn send(
        &self,
        request: fn(&str, String) -> http::Request,
        path: &str,
        body: Json,
    ) -> Result<http::Response> {
        let response =
            self.as_client(request("POST", format!("{}/v3/{path}", self.url))).json(&body)?.send()?;
        response.check()?;
        Ok(response)
    }

    fn as_client(&self, request: http::Request) -> http::Request {
        request.via(&self.via).trust(&self.ca).client_certificate(&self.certificate, &self.key)
    }

    /// What this control plane's member presents to clients.
    pub fn served_certificate(&self) -> Result<Vec<u8>> {
        Ok(self.as_client(http::get(format!("{}/version", self.url))).send()?.certificate()?.to_vec())
    }

    /// For each member, what is wrong with it, if anything. They are asked side by side.
    fn troubles(&self, members: &[Member], timeout: TimeSpan) -> Result<Vec<Option<String>>> {
        let ask = |member: &Member| {
            // A node may not reach its own address.
            let url = if member.name == self.via.kubernetes_name() {
                &self.url
            } else {
                member.client_urls.first()?
            };
            let request = http::get(format!("{url}/health"));
            Some(self.as_client(request).timeout(timeout).start())
        };
        let trouble = |exchange: Option<http::Exchange>| {
            let Some(exchange) = exchange else { return Ok(Some("has never started".into())) };
            match exchange.wait().and_then(|answer| Ok(serde_json::from_slice::<Json>(&answer.bytes()?)?)) {
                Ok(said) if said["health"] == "true" => Ok(None),
                Ok(said) => {
                    Ok(Some(format!("is unhealthy: {}", said["reason"].as_str().unwrap_or_default())))
                }
                Err(error) if error.may_pass() => Ok(Some(format!("doesn't answer: {error}"))),
                Err(error) => Err(error),
            }
        };
        members.iter().map(ask).collect::<Vec<_>>().into_iter().map(trouble).collect()
    }

    pub fn remove(&self, member: &Member) -> Result<()> {
        report::note(format!("etcd's member {} at {} goes", member.title(), member.peer_urls.join(", ")));
        self.send(http::change, "cluster/member/remove", json!({ "ID": member.id })).map(drop)
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        #[derive(Deserialize)]
        struct List {
            members: Vec<Member>,
        }
        Ok(self.send(http::observe, "cluster/member/list", json!({}))?.json::<List>()?.members)
    }

    /// Refuses a join that etcd's members would make fail. `removal` gives the command by which a person
    /// removes the member with an id.
    pub fn make_room(
        &self,
        node: &Node,
        ip: &str,
        has_data: bool,
        timeout: TimeSpan,
        removal: impl Fn(u64) -> String,
    ) -> Result<()> {
        for member in patiently("etcd's members", timeout).until(|| self.members().map(Look::Done))? {
            let is_started = !member.name.is_empty();
            let removal = removal(member.id.parse()?);
            match (member.is(node, ip), has_data) {
                (true, true) => {}
                // A failed join left it, and it has never held data or a vote.
                (true, false) if member.is_learner && !is_started => self.remove(&member)?,
                (true, false) => bail!(
                    "{0} is unconfigured, but etcd still has a member for it. If its data is gone for good, run \
                     `garboard run rejoin --nodes {0}`",
                    node.name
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

    /// Promotes the node's member if the join gave up before it had caught up.
    pub fn wait_for_voter(&self, node: &Node, ip: &str, timeout: TimeSpan) -> Result<()> {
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
