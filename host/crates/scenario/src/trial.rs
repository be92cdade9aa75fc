//! One run in a simulated world.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use garboard_effect::{Code, Error, Event, Module, OrCode, Outcome, Result, Summary, Task};
use garboard_engine::{Consent, Pipeline, Selection};
use garboard_gate::{Mode, RunContext, RunGate};
use garboard_state::new_run_id;

use crate::Site;
use crate::world::{Cut, Record, Simulation, State};

pub struct Trial<'a> {
    pub site: &'a Site,
    pub modules: &'a [Arc<dyn Module>],
    pub action: &'a str,
    pub selection: &'a Selection,
}

pub struct Ended {
    pub state: State,
    pub record: Record,
    /// A task with no stage stands for the run as a whole.
    pub failures: Vec<(Task, Error)>,
    /// The module refused its settings or the action, so nothing ran.
    pub is_refused: bool,
}

struct Agreed;

#[async_trait]
impl Consent for Agreed {
    async fn confirm(&self, _what: &str) -> bool {
        true
    }
}

impl Trial<'_> {
    pub fn plan(&self, start: &State) -> Result<Ended> {
        self.perform(start, true, None)
    }

    pub fn run(&self, start: &State, cut: Option<Cut>) -> Result<Ended> {
        self.perform(start, false, cut)
    }

    fn perform(&self, start: &State, is_plan: bool, cut: Option<Cut>) -> Result<Ended> {
        let world = Arc::new(Simulation::new(self.site, start.clone(), cut)?);
        let failures = Arc::new(Mutex::new(Vec::new()));
        let failed = failures.clone();
        let sink = move |event| {
            if let Event::TaskEnded { task, outcome, error, .. } = event
                && matches!(outcome, Outcome::Failed | Outcome::Unknown | Outcome::Waiting)
            {
                let error = error.unwrap_or_else(|| Code::Failed.with("it failed"));
                failed.lock().unwrap_or_else(PoisonError::into_inner).push((task, error));
            }
        };
        let (environment, id) = (Arc::new(self.site.environment.clone()), new_run_id());
        let context = RunContext::new(environment.clone(), world.clone(), id.clone(), Arc::new(sink));
        let mode = if is_plan { Mode::Plan } else { Mode::Apply };
        let gate = RunGate::new(context, world.clone(), mode, Vec::new());
        let running = async {
            let built =
                Pipeline::build(&environment, self.modules, &*gate, self.action, self.selection).await;
            let no_late_inventory = std::future::pending();
            let (summary, is_refused) = match built {
                Ok(pipeline) => {
                    (pipeline.run(gate.clone(), Arc::new(Agreed), &id, no_late_inventory).await, false)
                }
                Err(error) => (Summary { error: Some(error), ..Summary::default() }, true),
            };
            (gate.end(summary).await.error, is_refused)
        };
        // Dropping the runtime ends every task where it stands, as a kill would.
        let (error, is_refused) = on_a_fast_clock(async {
            tokio::select! {
                biased;
                () = world.killed.notified() => (None, false),
                ended = running => ended,
            }
        })?;

        let (mut state, record) = world.outcome();
        state.values = on_a_fast_clock(world.storage.values())??;
        let mut failures = std::mem::take(&mut *failures.lock().unwrap_or_else(PoisonError::into_inner));
        failures.sort_by(|a, b| a.0.cmp(&b.0));
        failures.extend(error.map(|error| (Task::default(), self.site.locate(error))));
        Ok(Ended { state, record, failures, is_refused })
    }
}

/// On one thread, with no sockets, and a clock that jumps ahead whenever all tasks sleep.
fn on_a_fast_clock<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    Ok(runtime.or_code(Code::Failed, "starting a simulated run")?.block_on(work))
}
