//! What the gate and its world share for one run: the environment, its secrets and the way out for text.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use garboard_effect::{LazyText, Node, Reach, Result, Roster};
use garboard_environment::{Environment, Ssh};
use garboard_shell::IsNode;
use garboard_state::{Record, Status};
use tokio_util::sync::CancellationToken;

use crate::machine::OperatorMachine;
use crate::outlet::{Outlet, Sink, redact_error, redact_event};
use crate::secrets::{Origin, Trust};
use crate::vault::Vault;

/// An environment, with its nodes by name.
struct Inventory {
    environment: Arc<Environment>,
    nodes: Arc<Roster>,
}

impl Inventory {
    fn of(environment: Arc<Environment>) -> Self {
        Self { nodes: Arc::new(Roster::new(environment.nodes.clone())), environment }
    }

    /// What decides which machine a name leads to.
    fn route(&self, name: &str) -> Option<(&str, Reach, Ssh)> {
        self.nodes.named(name).map(|node| (&*node.address, node.reach, self.environment.ssh(name)))
    }
}

pub struct RunContext {
    first: Inventory,
    /// Takes the first one's place once a late inventory has been read.
    whole: OnceLock<Inventory>,
    pub run_id: String,
    pub(crate) vault: Arc<Vault>,
    pub(crate) machine: Arc<dyn OperatorMachine>,
    pub outlet: Outlet,
    /// Cancelled when the run is stopped.
    pub stop: CancellationToken,
    /// Set if a terminal shows what is running now.
    pub is_watched: AtomicBool,
}

impl RunContext {
    pub fn new(
        environment: Arc<Environment>,
        machine: Arc<dyn OperatorMachine>,
        run_id: String,
        sink: Sink,
    ) -> Arc<Self> {
        let vault = Arc::new(Vault::new(&environment, machine.clone()));
        Arc::new(Self {
            outlet: Outlet::new(sink, vault.clone()),
            first: Inventory::of(environment),
            whole: OnceLock::new(),
            stop: CancellationToken::new(),
            is_watched: AtomicBool::new(false),
            run_id,
            vault,
            machine,
        })
    }

    fn inventory(&self) -> &Inventory {
        self.whole.get().unwrap_or(&self.first)
    }

    pub fn environment(&self) -> &Environment {
        &self.inventory().environment
    }

    pub(crate) fn nodes(&self) -> &Arc<Roster> {
        &self.inventory().nodes
    }

    /// Takes in a late inventory's nodes, and returns the names that now lead elsewhere.
    pub(crate) fn grow(&self, environment: Arc<Environment>) -> Vec<String> {
        let whole = self.whole.get_or_init(|| Inventory::of(environment));
        let names = self.first.nodes.iter().map(|node| &node.name);
        names.filter(|name| self.first.route(name) != whole.route(name)).cloned().collect()
    }

    pub fn node(&self, name: &str) -> Result<&Node> {
        // Only a miss takes the slow search, for its advice.
        self.nodes().named(name).map_or_else(|| self.environment().node(name), Ok)
    }

    /// Tells the names that the inventory has now.
    pub fn is_node(&self) -> IsNode {
        let nodes = self.nodes().clone();
        Arc::new(move |name| nodes.named(name).is_some())
    }

    /// A declared secret, which is read when it is first needed.
    pub fn secret(&self, name: &str) -> Arc<dyn LazyText> {
        self.vault.lazy(name)
    }

    /// Keeps one of a kubeconfig's credentials out of all that is shown or stored.
    pub fn hide_credential(&self, text: &[u8]) {
        self.vault.redactor().add(text, Origin::KUBERNETES, Trust::Found);
    }

    pub fn redact(&self, text: &mut String) {
        self.vault.redactor().redact(text);
    }

    /// Like [`Self::redact_record`], for what several journals come to.
    pub fn redact_status(&self, Status { runs, nodes, unfinished, .. }: &mut Status) {
        runs.iter_mut().for_each(|run| run.command_line = self.outlet.redacted_words(&run.command_line));
        let redactor = self.vault.redactor();
        unfinished.iter_mut().for_each(|it| redactor.redact(&mut it.change.summary));
        for node in nodes.values_mut() {
            node.unfinished.iter_mut().for_each(|it| redactor.redact(&mut it.change.summary));
            node.last.iter_mut().flat_map(|last| &mut last.error).for_each(|it| redactor.redact_sentence(it));
        }
    }

    /// For a journal that is shown again. The run that wrote it may not have known all that this one does.
    pub fn redact_record(&self, record: &mut Record) {
        let redactor = || self.vault.redactor();
        match record {
            Record::Began { command_line, .. } => *command_line = self.outlet.redacted_words(command_line),
            Record::Intent { change, .. } => redactor().redact(&mut change.summary),
            Record::Result { message, .. } => {
                message.iter_mut().for_each(|it| redactor().redact_sentence(it))
            }
            Record::Event(event) => redact_event(&redactor(), event),
            Record::Ended(summary) => summary.error.iter_mut().for_each(|it| redact_error(&redactor(), it)),
        }
    }
}
