//! The four checks of every scenario.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use garboard_effect::{Code, Error, Module, Result};
use garboard_engine::Selection;

use crate::findings::{Check, Fault, MOST_FAULTS, Outcome};
use crate::format::Expect;
use crate::text::{diff, fits_any};
use crate::trial::{Ended, Trial};
use crate::world::{Cut, MOST_CALLS, Made, State};
use crate::{Site, expected};

/// A sweep's work grows with the square of this.
const MOST_SWEPT: usize = 500;

/// Takes a module for each workflow. It blocks, and must not be called from a task. Settings or an action that
/// a module refuses are the error `invalid`, unless the scenario expects a failure.
pub fn check(site: &Site, modules: &[Arc<dyn Module>]) -> Result<Vec<Check>> {
    let (scenario, started) = (&site.scenario, Instant::now());
    let (expect, trial) =
        (&scenario.expect, Trial { site, modules, action: &scenario.action, selection: &scenario.selection });
    let unless_refused = |ended: Ended| match ended.failures.first().filter(|_| ended.is_refused) {
        Some((_, error)) => Err(Error { code: Code::Invalid, ..error.clone() }),
        None => Ok(ended),
    };
    let cut_short = |faults, why| {
        let others = ["plan", "second run", "sweep"].map(|name| Check::skipped(name, why));
        Ok([Check::done("run", started, String::new(), faults)].into_iter().chain(others).collect())
    };

    let mut start = State::new(site);
    for action in &scenario.setup {
        let ended =
            unless_refused(Trial { action, selection: &Selection::default(), ..trial }.run(&start, None)?)?;
        let faults: Vec<_> =
            troubles(&ended).into_iter().map(|fault| fault.after(&format!("in `setup: {action}`"))).collect();
        if !faults.is_empty() {
            return cut_short(faults, "the scene could not be set");
        }
        start = ended.state;
    }

    let first = trial.run(&start, None)?;
    let first = if expect.failure.is_some() { first } else { unless_refused(first)? };
    if !gaps(&first).is_empty() {
        return cut_short(gaps(&first), "the run lacks answers");
    }
    let remark = format!(
        "{}{}",
        changes(first.record.changes.len()),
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

    let (started, remark) =
        (Instant::now(), if expect.every_run.is_empty() { "" } else { " but `every_run`" });
    let second =
        Check::done("second run", started, format!("changes nothing{remark}"), second_run(&trial, &first)?);
    let (started, count) = (Instant::now(), first.record.changes.len());
    let swept = match () {
        () if expect.skips_sweep => Check::skipped("sweep", "the scenario has `sweep: false`"),
        () if second.outcome == Outcome::Failed => Check::skipped("sweep", "the second run failed its check"),
        () if count == 0 => Check::skipped("sweep", "there is no change to interrupt"),
        () => Check::done(
            "sweep",
            started,
            format!("recovers from {} interruptions", count * 2),
            sweep(&trial, &start, &first)?,
        ),
    };
    checks.extend([second, swept]);
    Ok(checks)
}

fn changes(count: usize) -> String {
    format!("{count} change{}", if count == 1 { "" } else { "s" })
}

/// What makes a run's outcome meaningless.
fn gaps(ended: &Ended) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (section, lines) in &ended.record.unanswered {
        let (head, indent) = section.rsplit_once('\n').unwrap_or_default();
        let lines: String =
            lines.iter().take(10 * MOST_FAULTS).map(|line| format!("{indent}{line}\n")).collect();
        let message = "the scenario has no answer to these; add them, with what each would say and do";
        faults.push(Fault { add: Some(format!("{head}\n{lines}")), ..Fault::new(message) });
    }
    if ended.record.calls > MOST_CALLS {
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

fn differences(expected: &State, seen: &State, varies: &[String], how: &str) -> Vec<Fault> {
    let (expected, seen) = (expected.parts(), seen.parts());
    let names: BTreeSet<_> = expected.keys().chain(seen.keys()).collect();
    let differing =
        names.into_iter().filter(|name| expected.get(*name) != seen.get(*name) && !fits_any(varies, name));
    let fault = |name: &String| {
        let [expected, seen] = [&expected, &seen].map(|parts| parts.get(name).map_or("", String::as_str));
        Fault::differs(format!("`{name}` {how}"), diff(expected, seen))
    };
    differing.map(fault).collect()
}

fn plan(trial: &Trial, start: &State, first: &Ended) -> Result<Vec<Fault>> {
    let plan = trial.plan(start)?;
    let mut faults = if first.failures.is_empty() { troubles(&plan) } else { gaps(&plan) };
    for command in plan.record.mislabelled.union(&first.record.mislabelled) {
        faults.push(Fault::new(format!(
            "{command} has effects, but the module calls it an observation, so a plan may run it"
        )));
    }
    faults.extend(differences(start, &plan.state, &[], "was changed by the plan"));
    Ok(faults)
}

fn second_run(trial: &Trial, first: &Ended) -> Result<Vec<Fault>> {
    let (expect, second) = (&trial.site.scenario.expect, trial.run(&first.state, None)?);
    let mut faults = troubles(&second);
    let again = second.record.changes.iter().filter(|made| !fits_any(&expect.every_run, &made.summary));
    faults.extend(again.map(|made| {
        Fault::new(format!(
            "it made a change: {}; if each run should, list it under `expect.every_run`",
            named(made)
        ))
    }));
    if faults.is_empty() {
        faults = differences(
            &first.state,
            &second.state,
            &expect.varies,
            "was changed; if it may be, list it under `expect.varies`",
        );
    }
    Ok(faults)
}

fn named(made: &Made) -> String {
    format!("`{}` on {}", made.summary, made.place)
}

/// Stops at the first interruption that goes wrong.
fn sweep(trial: &Trial, start: &State, first: &Ended) -> Result<Vec<Fault>> {
    if first.record.changes.len() > MOST_SWEPT {
        return Ok(vec![Fault::new(format!(
            "a sweep takes {MOST_SWEPT} changes; use fewer nodes, or set `expect.sweep: false`"
        ))]);
    }
    let expect = &trial.site.scenario.expect;
    for (change, is_after) in first.record.changes.iter().flat_map(|change| [(change, false), (change, true)])
    {
        let killed = trial.run(start, Some(Cut { change: change.clone(), is_after }))?;
        if !killed.record.is_killed {
            let message = format!(
                "from the same start, another run never came to {}; does it depend on time or chance?",
                named(change)
            );
            return Ok(vec![Fault::new(message)]);
        }
        let resumed = trial.run(&killed.state, None)?;
        let mut faults: Vec<_> =
            troubles(&resumed).into_iter().map(|fault| fault.after("in the next run")).collect();
        if faults.is_empty() {
            let made: Vec<_> = killed.record.changes.iter().chain(&resumed.record.changes).collect();
            faults = miscounts(expect, &first.record.changes, &made);
            faults.extend(differences(
                &first.state,
                &resumed.state,
                &expect.varies,
                "ends otherwise than after an undisturbed run",
            ));
        }
        if !faults.is_empty() {
            let when = format!(
                "killed {} {}, and run again:",
                if is_after { "after" } else { "before" },
                named(change)
            );
            return Ok([Fault::new(when)].into_iter().chain(faults).collect());
        }
    }
    Ok(Vec::new())
}

fn miscounts(expect: &Expect, undisturbed: &[Made], made: &[&Made]) -> Vec<Fault> {
    let mut faults = Vec::new();
    let firsts = undisturbed.iter().chain(made.iter().copied()).filter(|change| change.repeat == 0);
    for change in firsts.collect::<BTreeSet<_>>() {
        let is_it = |other: &&Made| other.place == change.place && other.summary == change.summary;
        let (wanted, times) =
            (undisturbed.iter().filter(is_it).count(), made.iter().copied().filter(is_it).count());
        let is_listed = |patterns: &[String]| fits_any(patterns, &change.summary);
        let (what, key) = match () {
            () if times > wanted.max(1)
                && !is_listed(&expect.repeatable)
                && !is_listed(&expect.every_run) =>
            {
                ("made twice", "repeatable")
            }
            () if times < wanted && !is_listed(&expect.optional) => ("lost", "optional"),
            () => continue,
        };
        faults.push(Fault::new(format!(
            "{} was {what}; if that does no harm, list it under `expect.{key}`",
            named(change)
        )));
    }
    faults
}
