//! What must hold after a run: another changes nothing, and one after any interruption ends the same.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use garboard_effect::Result;

use crate::parts::{Parts, differences};
use crate::pattern::fits_any;
use crate::progress::Checkpoint;
use crate::{Answers, Difference, Ended, Made, Trial, World};

/// Patterns for what the checks let pass. Those for changes may fit a summary or a label.
#[derive(Debug, Clone, Default)]
pub struct Exemptions {
    pub every_run: Vec<String>,
    pub repeatable: Vec<String>,
    pub optional: Vec<String>,
    /// For the names of parts of the world.
    pub varies: Vec<String>,
    /// Once the action has finished, another run does all of it anew, as with a reboot.
    pub is_recurring: bool,
}

fn is_listed(patterns: &[String], made: &Made) -> bool {
    [&made.summary].into_iter().chain(&made.label).any(|text| fits_any(patterns, text))
}

pub enum Fault<A: Answers> {
    /// The run that should have put things right, or left them so.
    Failed(Box<Ended<A>>),
    /// By a run that had nothing to do.
    Changed(Made),
    MadeTwice(Made),
    Lost(Made),
    Differs(Difference),
    /// From the same start, another undisturbed run did without it.
    Unsteady(Made),
}

pub struct Swept<A: Answers> {
    pub interruptions: usize,
    /// Of the last interruption, such as "after `create motd` on wk-1".
    pub moment: String,
    /// Of that one. A sweep stops at the first that goes wrong.
    pub faults: Vec<Fault<A>>,
}

/// How often each change was made, by where it was, and by its label or else its summary without random parts.
type Counts<'a> = BTreeMap<(&'a str, String), (usize, &'a Made)>;

fn count<'a, Info>(world: &World<Info>, changes: impl IntoIterator<Item = &'a Made>) -> Counts<'a> {
    let mut counts = Counts::new();
    for made in changes {
        let summary = world.masked(made.name().into(), &mut Vec::new());
        counts.entry((made.target(), summary)).or_insert((0, made)).0 += 1;
    }
    counts
}

impl Exemptions {
    fn lost<'a>(&self, wanted: &Counts<'a>, made: &Counts) -> Vec<Made> {
        let is_lost = |(key, (times, change)): &(&(&str, String), &(usize, &Made))| {
            let least = if self.may_repeat(change) { 1 } else { *times };
            made.get(key).map_or(0, |made| made.0) < least && !is_listed(&self.optional, change)
        };
        wanted.iter().filter(is_lost).map(|(_, (_, change))| Made::clone(change)).collect()
    }

    fn doubled(&self, wanted: &Counts, made: &Counts) -> Vec<Made> {
        let is_doubled = |(key, (times, change)): &(&(&str, String), &(usize, &Made))| {
            *times > wanted.get(key).map_or(1, |wanted| wanted.0) && !self.may_repeat(change)
        };
        made.iter().filter(is_doubled).map(|(_, (_, change))| Made::clone(change)).collect()
    }

    fn may_repeat(&self, made: &Made) -> bool {
        made.may_repeat || is_listed(&self.repeatable, made) || is_listed(&self.every_run, made)
    }

    fn differences<A: Answers>(&self, expected: &Parts, seen: &World<A::Info>) -> Vec<Fault<A>> {
        let all = differences(expected, &seen.parts()).into_iter();
        all.filter(|difference| !fits_any(&self.varies, &difference.name)).map(Fault::Differs).collect()
    }
}

impl<A: Answers> Trial<'_, A> {
    /// Runs again from where `first` ended.
    pub fn second_run(&self, first: &Ended<A>, exemptions: &Exemptions) -> Result<Vec<Fault<A>>> {
        let second = self.run(&first.world)?;
        if !second.has_succeeded() {
            return Ok(vec![Fault::Failed(Box::new(second))]);
        }
        let unexpected = second.changes.iter().filter(|made| !is_listed(&exemptions.every_run, made));
        let faults: Vec<_> = unexpected.cloned().map(Fault::Changed).collect();
        Ok(match () {
            () if exemptions.is_recurring => Vec::new(),
            () if faults.is_empty() => exemptions.differences(&first.world.parts(), &second.world),
            () => faults,
        })
    }

    /// `first` is an undisturbed run from `start`. That is run once more, and halted after each effect, where
    /// a kill would leave the world as it then is. So each interruption costs only the run that follows it.
    /// `run_from` makes those runs, one from each of up to `at_once` worlds, in order.
    pub fn sweep(
        &self,
        start: &World<A::Info>,
        first: &Ended<A>,
        exemptions: &Exemptions,
        at_once: usize,
        run_from: impl Fn(Vec<&World<A::Info>>) -> Result<Vec<Ended<A>>>,
    ) -> Result<Swept<A>> {
        let (wanted, end) = (count(&first.world, &first.changes), first.world.parts());
        let mut swept = Swept { interruptions: 0, moment: String::new(), faults: Vec::new() };
        let mut judge = |batch: Vec<Checkpoint<A::Info>>| {
            let ends = run_from(batch.iter().map(|it| &it.world).collect())?;
            for (Checkpoint { changes, moment, .. }, resumed) in batch.into_iter().zip(ends) {
                (swept.interruptions, swept.moment) = (swept.interruptions + 1, moment);
                if resumed.has_succeeded() {
                    let made = count(&resumed.world, changes.iter().chain(&resumed.changes));
                    swept.faults.extend(exemptions.doubled(&wanted, &made).into_iter().map(Fault::MadeTwice));
                    swept.faults.extend(exemptions.lost(&wanted, &made).into_iter().map(Fault::Lost));
                    swept.faults.extend(exemptions.differences(&end, &resumed.world));
                } else {
                    swept.faults.push(Fault::Failed(Box::new(resumed)));
                }
                if !swept.faults.is_empty() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        let (mut batch, mut is_done) = (Vec::new(), false);
        let mut visit = |checkpoint: Checkpoint<A::Info>| {
            // Once its last change is made, a recurring action may note that it has finished.
            let was_done = std::mem::replace(&mut is_done, checkpoint.changes.len() >= first.changes.len());
            if !(exemptions.is_recurring && is_done && (was_done || checkpoint.world.parts() == end)) {
                batch.push(checkpoint);
            }
            if batch.len() < at_once {
                Ok(ControlFlow::Continue(()))
            } else {
                judge(std::mem::take(&mut batch))
            }
        };
        let again = self.perform(start, false, Some(&mut visit))?;
        _ = judge(batch)?;
        if swept.faults.is_empty() {
            let missed = exemptions.lost(&wanted, &count(&again.world, &again.changes));
            swept.faults.extend(missed.into_iter().map(Fault::Unsteady));
        }
        Ok(swept)
    }
}
