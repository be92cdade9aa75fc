//! An environment's nodes, secrets and connections. Each is opened on first use, and shared.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use garboard_effect::{Code, Link, Node, Reach, Result};
use garboard_environment::{Environment, Ssh, StateLocation};
use garboard_shell::{Config, IsNode, LocalLink, NodeShell};
use garboard_ssh::{Connector, SshLink};
use garboard_state::Storage;
use tokio_util::sync::CancellationToken;

use crate::lock;
use crate::outlet::{Outlet, Sink};
use crate::secrets::Vault;

/// Stands for the operator's machine where a node's name would. No node can be called this.
pub const OPERATOR: &str = "@operator";

/// The folder beside the environment file that holds local state.
pub const STATE_FOLDER: &str = ".garboard";

#[derive(Clone)]
struct Way {
    link: Arc<dyn Link>,
    ssh: Option<Arc<SshLink>>,
    shell: Arc<NodeShell>,
}

/// An environment, with its nodes by name.
struct Roster {
    environment: Arc<Environment>,
    nodes: Arc<Vec<Node>>,
    positions: Arc<HashMap<String, usize>>,
}

impl Roster {
    fn of(environment: Arc<Environment>) -> Self {
        Self {
            nodes: Arc::new(environment.nodes.clone()),
            positions: Arc::new(environment.nodes.iter().map(|node| node.name.clone()).zip(0..).collect()),
            environment,
        }
    }

    fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(*self.positions.get(name)?)
    }

    /// What decides which machine a name leads to.
    fn route(&self, name: &str) -> Option<(&str, Reach, Ssh)> {
        self.node(name).map(|node| (&*node.address, node.reach, self.environment.ssh(name)))
    }
}

pub struct Fleet {
    first: Roster,
    /// Takes the first one's place once a late inventory has been read.
    whole: OnceLock<Roster>,
    pub(crate) run_id: String,
    pub(crate) vault: Arc<Vault>,
    pub(crate) outlet: Arc<Outlet>,
    /// Cancelled when the run is stopped.
    pub(crate) stop: CancellationToken,
    connector: Connector,
    ways: Mutex<HashMap<String, Way>>,
}

impl Fleet {
    pub fn new(environment: Arc<Environment>, run_id: String, sink: Sink) -> Arc<Self> {
        let vault = Arc::new(Vault::new(&environment));
        let outlet = Arc::new(Outlet::new(sink, vault.clone()));
        let (secrets, notes) = (vault.clone(), outlet.clone());
        Arc::new(Self {
            connector: Connector::new(
                Arc::new(move |name| secrets.lazy(name)),
                Arc::new(move |text| notes.note(None, text)),
            ),
            first: Roster::of(environment),
            whole: OnceLock::new(),
            ways: Mutex::default(),
            stop: CancellationToken::new(),
            run_id,
            vault,
            outlet,
        })
    }

    /// Sets how passwords and passphrases are asked for, so that a view can make room for the question.
    pub fn ask_with(&self, prompt: garboard_ssh::Prompt) {
        self.connector.clone().with_prompt(Some(prompt));
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    fn roster(&self) -> &Roster {
        self.whole.get().unwrap_or(&self.first)
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.roster().environment
    }

    pub(crate) fn nodes(&self) -> &Arc<Vec<Node>> {
        &self.roster().nodes
    }

    /// Takes in a late inventory's nodes, and returns the names that now lead elsewhere.
    pub(crate) fn grow(&self, environment: Arc<Environment>) -> Vec<String> {
        let whole = self.whole.get_or_init(|| Roster::of(environment));
        let has_moved = |name: &String, _: &mut Way| self.first.route(name) != whole.route(name);
        lock(&self.ways).extract_if(has_moved).map(|(name, _)| name).collect()
    }

    pub fn node(&self, name: &str) -> Result<&Node> {
        // Only a miss takes the slow search, for its advice.
        self.roster().node(name).map_or_else(|| self.roster().environment.node(name), Ok)
    }

    fn way(&self, name: &str) -> Result<Way> {
        let mut ways = lock(&self.ways);
        if let Some(way) = ways.get(name) {
            return Ok(way.clone());
        }
        let settings = self.environment().ssh(name);
        let reach = if name == OPERATOR { Reach::Local } else { self.node(name)?.reach };
        let (link, ssh): (Arc<dyn Link>, _) = match reach {
            Reach::Local => (Arc::new(LocalLink::new(&self.environment().folder)), None),
            Reach::Ssh => {
                let link = self.connector.link(self.node(name)?, &settings);
                (link.clone(), Some(link))
            }
            Reach::None => {
                return Err(Code::Invalid.with(format!("{name} has `ssh: false`, so it has no shell")));
            }
        };
        let names = self.roster().positions.clone();
        let config = Config {
            is_node: (name != OPERATOR)
                .then(|| Arc::new(move |name: &str| names.contains_key(name)) as IsNode),
            environment: self.environment().name.clone(),
            node: name.to_owned(),
            run: self.run_id.clone(),
            sudo_password: settings.sudo_password.as_deref().map(|secret| self.vault.lazy(secret)),
        };
        let way = Way { shell: Arc::new(NodeShell::new(link.clone(), config)), link, ssh };
        ways.insert(name.to_owned(), way.clone());
        Ok(way)
    }

    pub(crate) fn link(&self, node: &str) -> Result<Arc<dyn Link>> {
        Ok(self.way(node)?.link)
    }

    pub fn shell(&self, node: &str) -> Result<Arc<NodeShell>> {
        Ok(self.way(node)?.shell)
    }

    pub fn ssh(&self, node: &str) -> Result<Arc<SshLink>> {
        self.way(node)?
            .ssh
            .ok_or_else(|| Code::Invalid.with(format!("{node} is this machine, and is not reached by SSH")))
    }

    pub fn storage(&self) -> Result<Storage> {
        let folder = self.environment().folder.join(STATE_FOLDER).join(&self.environment().name);
        Ok(match &self.environment().state {
            StateLocation::Local => Storage::local(folder),
            StateLocation::Node { node, sudo } => Storage::on_node(self.shell(node)?, *sudo, folder),
        })
    }

    pub async fn close(&self) {
        let ways = std::mem::take(&mut *lock(&self.ways));
        let close = |way: Way| async move {
            way.shell.close().await;
            way.link.close().await;
        };
        futures::future::join_all(ways.into_values().map(close)).await;
    }
}
