//! What a run's instances and handlers note for its [`Outcome`](super::Outcome).

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
};

use garboard_effect::{Event, Request, Task};

use super::{StageRun, module::Offers};
use crate::{Code, Json, Result, sys::lift_error};

/// Captured and generated secrets that are shorter than this are too common a text to search for.
pub const SHORTEST_SOUGHT: usize = 8;

/// What an instance is asking for, in the words of [`Change::what`](super::Change::what).
#[derive(Clone)]
pub enum Asking {
    Change {
        what: String,
        label: Option<String>,
    },
    /// The gate names each object, but hides a name that holds a secret, so this gives it where it can.
    Objects {
        verb: &'static str,
        name: Option<String>,
    },
}

#[derive(Default)]
pub struct Log {
    /// The first panic of an instance or a handler. It is raised again on the test's thread.
    pub panic: Option<Box<dyn Any + Send>>,
    pub offers: Offers,
    /// The texts that may not leak.
    pub secrets: Vec<String>,
    /// The module's first answer to `stages`.
    pub listing: Option<Result<Json>>,
    /// By a stage's own name. With whether it is the work of a follow-up that is cleared only afterwards.
    pub asking: HashMap<Task, (Asking, bool)>,
    /// The last that was sent, for the options that don't pass the gate.
    pub request: Request,
    pub stages: Vec<StageRun>,
    pub calls: Vec<String>,
    pub reports: Vec<String>,
    pub round_trips: BTreeMap<String, usize>,
    pub api_requests: usize,
}

/// Without the workflow's id.
pub fn own_name(Task { stage, node }: &Task) -> Task {
    Task { stage: stage.split_once('/').map_or(&**stage, |(_, own)| own).into(), node: node.clone() }
}

impl Log {
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::TaskStarted { task } => {
                let Task { stage, node } = own_name(task);
                self.stages.push(StageRun { stage, node, result: Ok(()) });
            }
            Event::TaskEnded { task, outcome, error: Some(error), .. } => {
                let (Task { stage, node }, mut error) = (own_name(task), lift_error(error.clone()));
                if *outcome == garboard_effect::Outcome::AfterApply {
                    error.code = Code::Withheld;
                }
                match self.stages.iter_mut().rfind(|run| run.stage == stage && run.node == node) {
                    Some(run) => run.result = Err(error),
                    None => self.stages.push(StageRun { stage, node, result: Err(error) }),
                }
            }
            other => self.reports.extend(garboard_sim::report_line(other)),
        }
    }
}
