//! The four checks of every scenario.

use std::sync::Arc;
use std::time::Instant;

use garboard_effect::{Code, Error, Module, Result};
use garboard_engine::Selection;
use garboard_sim::{Difference, MOST_CALLS, Trial, World};
use rayon::prelude::*;

use crate::answers::{Ended, FromScenario};
use crate::findings::{Check, Fault, MOST_FAULTS, Outcome};
use crate::text::diff;
use crate::{Site, expected, scene};

/// A sweep's work grows with the square of this.
const MOST_SWEPT: usize = 500;
/// Runs of a sweep. Each has its own copy of the world.
const MOST_AT_ONCE: usize = 8;

/// Takes a module for each workflow. It blocks, and must not be called from a task. Settings or an action that
/// a module refuses are the error `invalid`, unless the scenario expects a failure.
pub fn check(site: &Site, modules: &[Arc<dyn Module>]) -> Result<Vec<Check>> {
    let (scenario, started) = (&site.scenario, Instant::now());
    let (expect, cast) = (&scenario.expect, || (modules.to_vec(), FromScenario::new(site)));
    let new_trial = || Trial {
        environment: &site.environment,
        secrets: &scenario.secrets,
        own_workflow: "",
        action: &scenario.action,
        selection: &scenario.selection,
        has_consent: scenario.has_consent,
        cast: &cast,
    };
    let trial = new_trial();
    let run = |trial: &Trial<_>, start: &World<()>| {
        let mut ended = trial.run(start)?;
        ended.failures.sort_by(|a, b| a.0.cmp(&b.0));
        Ok::<_, Error>(ended)
    };
    let unless_refused = |ended: Ended| match ended.failures.first().filter(|_| ended.is_refused) {
        Some((_, error)) => Err(Error { code: Code::Invalid, ..error.clone() }),
        None => Ok(ended),
    };
    let cut_short = |faults, why| {
        let others = ["plan", "second run", "sweep"].map(|name| Check::skipped(name, why));
        Ok([Check::done("run", started, String::new(), faults)].into_iter().chain(others).collect())
    };

    let mut start = scene::start(site);
    for action in &scenario.setup {
        let ended = unless_refused(run(
            &Trial { action, selection: &Selection::default(), has_consent: true, ..trial },
            &start,
        )?)?;
        let faults: Vec<_> =
            troubles(&ended).into_iter().map(|fault| fault.after(&format!("in `setup: {action}`"))).collect();
        if !faults.is_empty() {
            return cut_short(faults, "the scene could not be set");
        }
        start = ended.world;
    }

    let first = run(&trial, &start)?;
    let first = if expect.failure.is_some() { first } else { unless_refused(first)? };
    if !gaps(&first).is_empty() {
        return cut_short(gaps(&first), "the run lacks answers");
    }
    let remark = format!(
        "{}{}",
        counted(first.changes.len(), "change"),
        expect.failure.as_ref().map_or("", |_| ", then a failure")
    );
    let mut checks =
        vec![Check::done("run", started, remark + ", as expected", expected::faults(site, &first)?)];

    let started = Instant::now();
    checks.push(Check::done("plan", started, "changes nothing".into(), plan(&trial, &start, &first)?));
    if !first.failures.is_empty() {
        checks.extend(["second run", "sweep"].map(|name| Check::skipped(name, "the run ends in a failure")));
        return Ok(checks);
    }

    let (started, exemptions) = (Instant::now(), &expect.exemptions);
    let remark = match () {
        () if exemptions.is_recurring => "succeeds",
        () if exemptions.every_run.is_empty() => "changes nothing",
        () => "changes nothing but `every_run`",
    };
    let faults = worded(
        trial.second_run(&first, exemptions)?,
        "was changed; if it may be, list it under `expect.varies`",
    );
    let second = Check::done("second run", started, remark.into(), faults);
    let (started, count) = (Instant::now(), first.changes.len());
    let swept = match () {
        () if expect.skips_sweep => Check::skipped("sweep", "the scenario has `sweep: false`"),
        () if second.outcome == Outcome::Failed => Check::skipped("sweep", "the second run failed its check"),
        () if count == 0 => Check::skipped("sweep", "there is no change to interrupt"),
        () if count > MOST_SWEPT => {
            let message =
                format!("a sweep takes {MOST_SWEPT} changes; use fewer nodes, or set `expect.sweep: false`");
            Check::done("sweep", started, String::new(), vec![Fault::new(message)])
        }
        () => {
            let at_once = rayon::current_num_threads().min(MOST_AT_ONCE);
            let swept = trial.sweep(&start, &first, exemptions, at_once, |worlds| {
                worlds.into_par_iter().map(|world| new_trial().run(world)).collect()
            })?;
            let mut faults = worded(swept.faults, "ends otherwise than after an undisturbed run");
            if !faults.is_empty() {
                faults.insert(0, Fault::new(format!("killed {}, and run again:", swept.moment)));
            }
            Check::done(
                "sweep",
                started,
                format!("recovers from {}", counted(swept.interruptions, "interruption")),
                faults,
            )
        }
    };
    checks.extend([second, swept]);
    Ok(checks)
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// What makes a run's outcome meaningless.
fn gaps(ended: &Ended) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (section, lines) in &ended.answers.unanswered {
        let (head, indent) = section.rsplit_once('\n').unwrap_or_default();
        let lines: String =
            lines.iter().take(10 * MOST_FAULTS).map(|line| format!("{indent}{line}\n")).collect();
        let message = "the scenario has no answer to these; add them, with what each would say and do";
        faults.push(Fault { add: Some(format!("{head}\n{lines}")), ..Fault::new(message) });
    }
    if ended.is_endless {
        faults.push(Fault::new(format!(
            "the run was ended after {MOST_CALLS} calls; does it wait for what never comes?"
        )));
    }
    faults
}

/// Of a run that should succeed.
fn troubles(ended: &Ended) -> Vec<Fault> {
    let gaps = gaps(ended);
    if gaps.is_empty() { ended.failures.iter().map(expected::failure).collect() } else { gaps }
}

fn differs(Difference { name, expected, seen }: Difference, how: &str) -> Fault {
    let lines = |text: Option<String>| {
        text.map_or(String::new(), |text| text.trim_end_matches('\n').to_owned() + "\n")
    };
    Fault::differs(format!("`{name}` {how}"), diff(&lines(expected), &lines(seen)))
}

fn plan(trial: &Trial<FromScenario>, start: &World<()>, first: &Ended) -> Result<Vec<Fault>> {
    let plan = trial.plan(start)?;
    let mut faults = if first.failures.is_empty() { troubles(&plan) } else { gaps(&plan) };
    for command in plan.answers.mislabelled.union(&first.answers.mislabelled) {
        faults.push(Fault::new(format!(
            "{command} has effects, but the module calls it an observation, so a plan may run it"
        )));
    }
    faults.extend(start.compare(&plan.world).into_iter().map(|it| differs(it, "was changed by the plan")));
    Ok(faults)
}

/// `how` is what to say of a part of the world that differs.
fn worded(faults: Vec<garboard_sim::Fault<FromScenario>>, how: &str) -> Vec<Fault> {
    use garboard_sim::Fault::{Changed, Differs, Failed, Lost, MadeTwice, Unsteady};
    let word = |fault| {
        let harmless = |key| format!("if that does no harm, list it under `expect.{key}`");
        vec![Fault::new(match fault {
            Failed(ended) => return troubles(&ended),
            Differs(difference) => return vec![differs(difference, how)],
            Changed(made) => {
                format!("it made a change: {made}; if each run should, list it under `expect.every_run`")
            }
            MadeTwice(made) => format!("{made} was made twice; {}", harmless("repeatable")),
            Lost(made) => format!("{made} was lost; {}", harmless("optional")),
            Unsteady(made) => {
                format!(
                    "from the same start, another run never came to {made}; does it depend on time or chance?"
                )
            }
        })]
    };
    faults.into_iter().flat_map(word).collect()
}
