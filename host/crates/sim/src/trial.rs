//! One run in a simulated world.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;

use async_trait::async_trait;
use garboard_effect::{Code, Error, Module, OrCode, Result, Summary, Task};
use garboard_engine::{Consent, Pipeline, Selection};
use garboard_environment::{Environment, SecretSource};
use garboard_gate::{Mode, RunContext, RunGate};
use garboard_state::{Storage, new_run_id};
use parking_lot::Mutex;
use tokio::sync::mpsc::unbounded_channel;

use crate::progress::{Checkpoint, Progress};
use crate::simulation::Simulation;
use crate::{Answers, MOST_CALLS, Made, STATE_KEY, World};

/// A run's modules, one for each workflow, and its answers.
pub type Cast<A> = (Vec<Arc<dyn Module>>, A);

/// Its calls block, and must not be made from a task.
pub struct Trial<'a, A> {
    /// It is given these secrets, and a `state_key`.
    pub environment: &'a Environment,
    /// Their texts, by name.
    pub secrets: &'a BTreeMap<String, String>,
    /// The id of the workflow whose keys are the world's `durable` and `outputs`; or empty.
    pub own_workflow: &'a str,
    pub action: &'a str,
    pub selection: &'a Selection,
    pub has_consent: bool,
    /// Called for each run.
    pub cast: &'a dyn Fn() -> Cast<A>,
}

pub struct Ended<A: Answers> {
    pub world: World<A::Info>,
    pub answers: A,
    pub changes: Vec<Made>,
    /// In the order in which they came. A task with no stage stands for the run as a whole.
    pub failures: Vec<(Task, Error)>,
    /// The module refused its settings or the action, so nothing ran.
    pub is_refused: bool,
    /// It was ended after [`MOST_CALLS`].
    pub is_endless: bool,
}

impl<A: Answers> Ended<A> {
    pub fn has_succeeded(&self) -> bool {
        self.failures.is_empty() && !self.is_endless && !self.answers.has_gaps()
    }
}

struct Decided(bool);

#[async_trait]
impl Consent for Decided {
    async fn confirm(&self, _what: &str) -> bool {
        self.0
    }
}

/// Is shown each checkpoint while the run stands still, and may end it there.
pub(crate) type Visitor<'v, Info> = &'v mut dyn FnMut(Checkpoint<Info>) -> Result<ControlFlow<()>>;

impl<A: Answers> Trial<'_, A> {
    pub fn plan(&self, start: &World<A::Info>) -> Result<Ended<A>> {
        self.perform(start, true, None)
    }

    pub fn run(&self, start: &World<A::Info>) -> Result<Ended<A>> {
        self.perform(start, false, None)
    }

    pub(crate) fn perform(
        &self,
        start: &World<A::Info>,
        is_plan: bool,
        mut visit: Option<Visitor<A::Info>>,
    ) -> Result<Ended<A>> {
        // One thread, no sockets, and a clock that jumps ahead whenever all tasks sleep.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
        let runtime = runtime.or_code(Code::Failed, "starting a simulated run")?;
        let ((modules, answers), (sender, mut checkpoints)) = ((self.cast)(), unbounded_channel());
        let simulation = Arc::new(Simulation {
            progress: Mutex::new(Progress {
                world: start.clone(),
                answers,
                own_workflow: self.own_workflow.into(),
                is_plan,
                checkpoints: visit.is_some().then_some(sender),
                changes: Vec::new(),
                failures: Vec::new(),
                calls: 0,
                announced: None,
                clock: runtime.block_on(async { tokio::time::Instant::now() }),
                has_waited: false,
            }),
            secrets: self.secrets.clone(),
            storage: Storage::in_memory(start.sealed_values(self.own_workflow)?)?,
            too_many_calls: Default::default(),
        });

        let mut running = pin!(self.run_to_the_end(&simulation, &modules, is_plan));
        let (error, is_refused) = loop {
            let next = runtime.block_on(async {
                tokio::select! {
                    biased;
                    Some(checkpoint) = checkpoints.recv() => ControlFlow::Continue(checkpoint),
                    () = simulation.too_many_calls.notified() => ControlFlow::Break((None, false)),
                    ended = &mut running => ControlFlow::Break(ended),
                }
            });
            match (next, &mut visit) {
                (ControlFlow::Break(ended), _) => break ended,
                (ControlFlow::Continue(checkpoint), Some(visit)) => {
                    if visit(checkpoint)?.is_break() {
                        break (None, false);
                    }
                }
                (ControlFlow::Continue(_), None) => {}
            }
        };

        let progress = &mut *simulation.progress.lock();
        runtime.block_on(async { progress.catch_up() });
        progress.failures.extend(error.map(|error| (Task::default(), error)));
        Ok(Ended {
            world: progress.world.clone(),
            answers: progress.answers.clone(),
            changes: std::mem::take(&mut progress.changes),
            failures: std::mem::take(&mut progress.failures),
            is_refused,
            is_endless: progress.calls > MOST_CALLS,
        })
    }

    /// Gives the error of the run as a whole, and whether that kept it from starting.
    async fn run_to_the_end(
        &self,
        simulation: &Arc<Simulation<A>>,
        modules: &[Arc<dyn Module>],
        is_plan: bool,
    ) -> (Option<Error>, bool) {
        let mut environment = self.environment.clone();
        for name in self.secrets.keys().map(String::as_str).chain([STATE_KEY.0]) {
            environment.secrets.insert(name.into(), SecretSource::Env(name.into()));
        }
        environment.state_key = Some(STATE_KEY.0.into());
        let (environment, id, listener) = (Arc::new(environment), new_run_id(), simulation.clone());
        let sink = Arc::new(move |event| listener.progress.lock().note(event));
        let context = RunContext::new(environment.clone(), simulation.clone(), id.clone(), sink);
        let mode = if is_plan { Mode::Plan } else { Mode::Apply };
        let gate = RunGate::new(context, simulation.clone(), mode, Vec::new());

        let built = Pipeline::build(&environment, modules, &*gate, self.action, self.selection).await;
        let (consent, no_late_inventory) = (Arc::new(Decided(self.has_consent)), std::future::pending());
        let (summary, is_refused) = match built {
            Ok(pipeline) => (pipeline.run(gate.clone(), consent, &id, no_late_inventory).await, false),
            Err(error) => (Summary { error: Some(error), ..Summary::default() }, true),
        };
        let error = gate.end(summary).await.error;
        // The checkpoints of the last poll are visited before the run counts as ended.
        tokio::task::yield_now().await;
        (error, is_refused)
    }
}
