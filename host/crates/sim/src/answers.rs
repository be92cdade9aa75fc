//! What a simulated world can't know by itself: what programs and servers say, and what they do.

use std::time::Duration;

use garboard_effect::{Answer, Change, ChangeKind, Event, Exchange, Result, Route, Task};
use garboard_gate::{Execution, KubeRequest};
use garboard_shell::Exit;

use crate::{OPERATOR, World};

/// Why a command is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Observation,
    Change,
    /// A copied file passes through it.
    Filter,
}

pub struct Reply {
    pub exit: Result<Exit>,
    /// On the virtual clock. Its effects come first.
    pub takes: Duration,
}

/// A change that was made, or that a plan withheld.
#[derive(Debug, Clone)]
pub struct Made {
    pub task: Task,
    pub kind: ChangeKind,
    /// The node that it changed, if it changed one.
    pub node: Option<String>,
    pub summary: String,
    /// Exemptions go by this as well as by the summary.
    pub label: Option<String>,
    /// It is the work of a follow-up that is cleared only afterwards.
    pub may_repeat: bool,
}

impl Made {
    pub const CLUSTER: &str = "cluster";
    pub const HTTP: &str = "http";

    pub(crate) fn new(task: &Task, Change { kind, on, summary, .. }: &Change) -> Self {
        let (task, node) = (task.clone(), on.clone());
        Self { task, kind: *kind, node, summary: summary.clone(), label: None, may_repeat: false }
    }

    /// Its label, or else its summary.
    pub fn name(&self) -> &str {
        self.label.as_ref().unwrap_or(&self.summary)
    }

    /// A node's name, or the word for where else it was made.
    pub fn target(&self) -> &str {
        match (self.node.as_deref(), self.kind) {
            (Some(garboard_gate::OPERATOR), _) | (None, ChangeKind::File) => OPERATOR,
            (Some(node), _) => node,
            (None, ChangeKind::Http) => Self::HTTP,
            (None, ChangeKind::Kubernetes | ChangeKind::Command) => Self::CLUSTER,
        }
    }
}

impl std::fmt::Display for Made {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` on {}", self.name(), self.target())
    }
}

/// Each run has its own. All calls come from the thread that started the run, one at a time.
pub trait Answers: Clone + Send + 'static {
    /// What is known of each node beside its files and facts.
    type Info: Clone + Send + 'static;

    fn command(&mut self, world: &mut World<Self::Info>, execution: &Execution, purpose: Purpose) -> Reply;

    fn request(
        &mut self,
        world: &mut World<Self::Info>,
        exchange: &Exchange,
        route: &Route,
        purpose: Purpose,
    ) -> Result<Answer>;

    /// Most requests are for a [`Server`](crate::Server).
    fn kube(
        &mut self,
        world: &mut World<Self::Info>,
        request: &KubeRequest,
        purpose: Purpose,
    ) -> Result<Answer>;

    fn is_cluster_up(&self, world: &World<Self::Info>) -> bool {
        !world.cluster.unreachable
    }

    /// Whether something had no answer, so that the run's outcome means nothing.
    fn has_gaps(&self) -> bool;

    /// What happens by itself, after each change and whenever time has passed. Never in a plan.
    fn let_controllers_act(&mut self, _world: &mut World<Self::Info>) {}

    /// May reword a change before it is recorded.
    fn describe(&mut self, _made: &mut Made) {}

    fn note_event(&mut self, _event: &Event) {}

    /// The run is about to use this kind of object.
    fn note_kind(&mut self, _api_version: &str, _kind: &str) {}

    /// The run has made or captured a secret.
    fn note_secret(&mut self, _text: &[u8]) {}
}

/// What a workflow told the operator, as a line such as `note: …`.
pub fn report_line(event: &Event) -> Option<String> {
    Some(match event {
        Event::Step { text, .. } => format!("step: {text}"),
        Event::Progress { done, total, .. } => format!("progress: {done} of {total}"),
        Event::Note { text, .. } => format!("note: {text}"),
        Event::Warning { text, .. } => format!("warn: {text}"),
        Event::Output { text, .. } => format!("output: {text}"),
        Event::Table { title, header, rows, .. } => {
            let lines = [header].into_iter().chain(rows).map(|row| format!("\n{}", row.join(" | ")));
            format!("table: {title}{}", String::from_iter(lines))
        }
        _ => return None,
    })
}
