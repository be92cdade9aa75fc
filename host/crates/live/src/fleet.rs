//! An environment's connections. Each is opened on first use, and shared.

use std::collections::HashMap;
use std::sync::Arc;

use garboard_effect::{Code, Link, Reach, Result};
use garboard_environment::{Environment, StateLocation};
use garboard_gate::{OPERATOR, RunContext, STATE_FOLDER, Sink};
use garboard_net::Cluster;
use garboard_shell::{Config, LocalLink, NodeShell};
use garboard_ssh::{Connector, SshLink};
use garboard_state::Storage;
use parking_lot::Mutex;

use crate::machine::ThisMachine;

#[derive(Clone)]
struct Connection {
    link: Arc<dyn Link>,
    ssh: Option<Arc<SshLink>>,
    shell: Arc<NodeShell>,
}

pub struct Fleet {
    pub context: Arc<RunContext>,
    connector: Connector,
    connections: Mutex<HashMap<String, Connection>>,
}

impl Fleet {
    pub fn new(environment: Arc<Environment>, run_id: String, sink: Sink) -> Arc<Self> {
        let context = RunContext::new(environment, Arc::new(ThisMachine), run_id, sink);
        let (secrets, notes) = (context.clone(), context.clone());
        let connector = Connector::new(
            Arc::new(move |name| secrets.secret(name)),
            Arc::new(move |text| notes.outlet.note(None, text)),
        );
        Arc::new(Self { context, connector, connections: Mutex::default() })
    }

    /// Sets how passwords and passphrases are asked for, so that a view can make room for the question.
    pub fn ask_with(&self, prompt: garboard_ssh::Prompt) {
        self.connector.clone().with_prompt(Some(prompt));
    }

    pub(crate) fn environment(&self) -> &Environment {
        self.context.environment()
    }

    /// Refuses a kubeconfig that leaves open which cluster is meant, before a run changes anything.
    pub fn check_kubeconfig(&self) -> Result<()> {
        let settings = &self.environment().kubernetes;
        match (&settings.kubeconfig, &settings.context) {
            (Some(path), None) => Cluster::check_one_context(path),
            _ => Ok(()),
        }
    }

    fn connection(&self, name: &str) -> Result<Connection> {
        let mut connections = self.connections.lock();
        if let Some(connection) = connections.get(name) {
            return Ok(connection.clone());
        }
        let settings = self.environment().ssh(name);
        let reach = if name == OPERATOR { Reach::Local } else { self.context.node(name)?.reach };
        let (link, ssh): (Arc<dyn Link>, _) = match reach {
            Reach::Local => (Arc::new(LocalLink::new(&self.environment().folder)), None),
            Reach::Ssh => {
                let link = self.connector.link(self.context.node(name)?, &settings);
                (link.clone(), Some(link))
            }
            Reach::None => {
                return Err(Code::Invalid.with(format!("{name} has `ssh: false`, so it has no shell")));
            }
        };
        let config = Config {
            is_node: (name != OPERATOR).then(|| self.context.is_node()),
            environment: self.environment().name.clone(),
            node: name.to_owned(),
            run: self.context.run_id.clone(),
            sudo_password: settings.sudo_password.as_deref().map(|secret| self.context.secret(secret)),
        };
        let connection = Connection { shell: Arc::new(NodeShell::new(link.clone(), config)), link, ssh };
        connections.insert(name.to_owned(), connection.clone());
        Ok(connection)
    }

    pub(crate) fn link(&self, node: &str) -> Result<Arc<dyn Link>> {
        Ok(self.connection(node)?.link)
    }

    pub fn shell(&self, node: &str) -> Result<Arc<NodeShell>> {
        Ok(self.connection(node)?.shell)
    }

    pub fn ssh(&self, node: &str) -> Result<Arc<SshLink>> {
        self.connection(node)?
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

    pub(crate) fn disconnect(&self, node: &str) {
        self.connections.lock().remove(node);
    }

    pub async fn close(&self) {
        let connections = std::mem::take(&mut *self.connections.lock());
        let close = |connection: Connection| async move {
            connection.shell.close().await;
            connection.link.close().await;
        };
        futures::future::join_all(connections.into_values().map(close)).await;
    }
}
