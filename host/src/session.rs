//! One run from the command line: its view, its gate, its signals and its exit status.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use garboard_effect::{Code, Event, Gate, Module, OrCode, Outcome, Result, Summary, Task};
use garboard_engine::Selection;
use garboard_environment::Environment;
use garboard_gate::{Mode, RunGate};
use garboard_live::Fleet;
use parking_lot::Mutex;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    assembly::Assembly,
    consent::{Operator, hidden_prompt},
    exit::Exit,
    flags::Global,
    modules, orphans,
    reports::Reports,
    view::{self, Format, View},
};

/// How long a second signal waits for a reader that has stalled, or for an `exec`'s commands to end.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct CliRun {
    pub environment: Environment,
    pub action: String,
    pub mode: Mode,
    pub selection: Selection,
    pub yes: bool,
    /// Stands in for the module of the environment's one workflow, for `exec`.
    pub native: Option<Arc<dyn Module>>,
    /// The arguments that repeat the run or carry out the plan.
    pub again: Option<String>,
    pub reports: Reports,
}

impl CliRun {
    /// `check` makes drift an exit status.
    pub async fn perform(self, global: &Global, check: bool) -> Result<Exit> {
        let started = Instant::now();
        let mut signals = Signals::listen()?;
        let run = garboard_state::new_run_id();
        let (reports, plan) = (self.reports, !matches!(self.mode, Mode::Apply));
        let format = if reports.markdown { Format::Aside } else { global.format() };
        let view = View::start(format, self.native.is_some(), global.hints(self.again));
        let empty = Summary { run: run.clone(), action: self.action.clone(), plan, ..Summary::default() };
        let so_far = Arc::new(Mutex::new(empty.clone()));
        let sink = {
            let (view, so_far, reports) = (view.clone(), so_far.clone(), reports.clone());
            move |event: Event| {
                if let Event::TaskEnded { outcome, .. } = &event {
                    so_far.lock().count(*outcome, 1);
                }
                reports.take(&event);
                view.show(event);
            }
        };
        let environment = Arc::new(self.environment);
        let fleet = Fleet::new(environment.clone(), run.clone(), Arc::new(sink));
        if let Some(prompt) = hidden_prompt(view.clone()) {
            fleet.ask_with(prompt);
        }
        let may_use_cluster = self.native.is_none() && !matches!(self.mode, Mode::Against(_));
        let gate = fleet.gate(self.mode, command_line());
        if format == Format::Live && self.native.is_none() {
            gate.show_latest_lines();
        }
        if reports.shows_private {
            gate.show_private();
        }
        let operator =
            Arc::new(Operator { environment: environment.name.clone(), yes: self.yes, view: view.clone() });

        // The run has a task of its own, so that nothing it does can keep this one from a signal.
        let is_exec = self.native.is_some();
        let mut work = tokio::spawn({
            let (gate, selection) = (gate.clone(), self.selection.clone());
            let garboard = format!("garboard{}", global.hints(None).file);
            async move {
                let build = async {
                    if may_use_cluster {
                        fleet.check_kubeconfig()?;
                    }
                    let on_slow =
                        |text: &str| gate.emit(Event::Note { task: Task::default(), text: text.into() });
                    let modules = match self.native {
                        Some(module) => vec![module],
                        None => modules::load(&environment, on_slow).await?,
                    };
                    let (action, selection) = (self.action, self.selection);
                    let assembly = Assembly { environment, modules, gate: gate.clone(), action, selection };
                    Ok((assembly.first().await?, assembly))
                };
                let built = tokio::select! {
                    built = build => Some(built),
                    () = gate.stopped() => None,
                };
                let mut summary = match built {
                    Some(Ok((pipeline, assembly))) => {
                        pipeline.run(gate.clone(), operator, &run, assembly.whole()).await
                    }
                    Some(Err(error)) => Summary { error: Some(error), ..empty },
                    None => Summary { interrupted: true, ..empty },
                };
                if !is_exec && let Some(error) = orphans::check(&gate, &selection, &summary, &garboard).await
                {
                    summary.error = Some(error);
                }
                gate.end(summary).await
            }
        });

        let mut is_stopping = false;
        let ended = loop {
            tokio::select! {
                ended = &mut work => break ended.map_err(|cause| Some(Code::Failed.with(format!("a bug in Garboard ended the run: {cause}")))),
                () = signals.next() => {}
            }
            if std::mem::replace(&mut is_stopping, true) {
                // An `exec`'s commands are about to end, and would hold up every later run if they were left.
                let patience = if is_exec { LAST_WORDS } else { Duration::ZERO };
                break tokio::time::timeout(patience, &mut work).await.ok().and_then(Result::ok).ok_or(None);
            }
            gate.stop();
            if is_exec {
                warn(&gate, "stopping: ending the commands that are running".into());
                let gate = gate.clone();
                tokio::spawn(async move { gate.cancel_running().await });
                continue;
            }
            warn(&gate, "stopping: no more changes start, and those that are running may end. Ctrl-C again leaves at once".into());
        };
        let summary = match ended {
            Ok(summary) => {
                flush(&view, signals.next()).await;
                summary
            }
            Err(error) => {
                let mut summary = so_far.lock().clone();
                summary.count(Outcome::Unknown, list_running(&gate));
                (summary.interrupted, summary.error) = (error.is_none(), error);
                summary.milliseconds = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
                view.show(Event::Summary(summary.clone()));
                flush(&view, tokio::time::sleep(LAST_WORDS)).await;
                summary
            }
        };
        if let Some(error) = &summary.error {
            view::print_error(error);
        }
        if let Err(error) = reports.end(&summary) {
            view::print_error(&error);
            return Ok(Exit::Failed);
        }
        Ok(Exit::of(&summary, check))
    }
}

pub fn command_line() -> Vec<String> {
    let arguments = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    ["garboard".to_owned()].into_iter().chain(arguments).collect()
}

fn warn(gate: &RunGate, text: String) {
    gate.emit(Event::Warning { task: Task::default(), text });
}

/// Names the changes that go on without us, and returns how many tasks they belong to.
fn list_running(gate: &RunGate) -> usize {
    let mut running = gate.running();
    running.sort_by(|a, b| a.0.cmp(&b.0));
    for (task, change) in &running {
        let place = change.on.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        warn(gate, format!("still running{place}, for {}: {}", task.stage, change.summary));
    }
    running.chunk_by(|a, b| a.0 == b.0).count()
}

async fn flush(view: &View, give_up: impl Future<Output = ()>) {
    let view = view.clone();
    tokio::select! {
        _ = tokio::task::spawn_blocking(move || view.flush()) => {}
        () = give_up => {}
    }
}

struct Signals([Signal; 2]);

impl Signals {
    fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).or_code(Code::Failed, "listening for signals");
        Ok(Self([listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
