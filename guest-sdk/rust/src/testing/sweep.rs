//! Cuts a run off at each of its effects, and checks what the next run makes of it.

use std::collections::BTreeMap;

use super::{Bed, Change, Outcome, World};

/// Starts of [`Change::what`], for each of the sweep's rules that they are let off.
#[derive(Clone, Default)]
pub(super) struct Leeway {
    repeatable: Vec<String>,
    optional: Vec<String>,
    every_run: Vec<String>,
}

fn covers(starts: &[String], change: &Change) -> bool {
    starts.iter().any(|start| change.what.starts_with(start))
}

/// How often each change was made, by its text without random parts.
fn count<'a>(
    world: &World,
    changes: impl IntoIterator<Item = &'a Change>,
) -> BTreeMap<String, (usize, &'a Change)> {
    let mut counts = BTreeMap::new();
    for change in changes {
        counts.entry(world.masked(&change.to_string(), &mut Vec::new())).or_insert((0, change)).0 += 1;
    }
    counts
}

impl Bed {
    /// Lets a sweep see changes that start with this text twice, since that does no harm.
    pub fn repeatable(&mut self, start: &str) {
        self.leeway.repeatable.push(start.into());
    }

    /// Lets a resumed run do without changes that start with this text.
    pub fn optional(&mut self, start: &str) {
        self.leeway.optional.push(start.into());
    }

    /// Declares that every run makes the changes that start with this text, as `reboot` would.
    pub fn every_run(&mut self, start: &str) {
        self.leeway.every_run.push(start.into());
        self.repeatable(start);
    }

    /// From the bed as it is, cuts the action off before and after each effect, and runs it again.
    /// It panics unless, each time, the world ends as after an undisturbed run, no change was lost
    /// or made twice, and a further run changes nothing.
    ///
    /// The work of [`Node::if_owed`](crate::Node::if_owed) may be repeated, unless it `settles`.
    /// The bed is left after an undisturbed run, whose outcome is returned.
    #[track_caller]
    pub fn sweep(&mut self, action: &str) -> Outcome {
        let start = self.clone();
        let undisturbed = self.run(action).ok();
        let faults = self.clone().further_run(action);
        assert!(faults.is_empty(), "after an undisturbed run:\n{}", faults.join("\n"));

        for point in 0.. {
            let mut bed = start.clone();
            let cut = bed.execute(action, false, Some(point));
            if !cut.was_interrupted {
                assert!(point > 0, "`{action}` has no effect on this bed, so a sweep proves nothing");
                break;
            }
            let resumed = bed.run(action);
            let mut faults =
                Vec::from_iter(resumed.error.iter().map(|error| format!("the next run failed: {error}")));
            if faults.is_empty() {
                faults.extend(self.miscounts(&undisturbed, &bed.world, [&cut, &resumed]));
                let differences = self.world.differences(&bed.world).into_iter();
                faults.extend(differences.map(|difference| format!("another end state: {difference}")));
                faults.extend(bed.further_run(action));
            }
            let last =
                cut.changes.last().map_or("before any change".into(), |change| format!("after `{change}`"));
            assert!(faults.is_empty(), "cut off at point {point}, {last}:\n{}", faults.join("\n"));
        }
        undisturbed
    }

    fn miscounts(&self, undisturbed: &Outcome, world: &World, runs: [&Outcome; 2]) -> Vec<String> {
        let wanted = count(&self.world, &undisturbed.changes);
        let made = count(world, runs.iter().flat_map(|run| &run.changes));
        let mut faults = Vec::new();
        for (text, (times, change)) in &made {
            let most = wanted.get(text).map_or(1, |(times, _)| *times);
            if *times > most && !change.is_follow_up && !covers(&self.leeway.repeatable, change) {
                faults.push(format!(
                    "made twice: `{text}`; if that does no harm, say so by bed.repeatable(..)"
                ));
            }
        }
        for (text, (_, change)) in &wanted {
            if !made.contains_key(text) && !covers(&self.leeway.optional, change) {
                faults.push(format!("lost: `{text}`; if that does no harm, say so by bed.optional(..)"));
            }
        }
        faults
    }

    fn further_run(mut self, action: &str) -> Vec<String> {
        let before = self.world.clone();
        let further = self.run(action);
        let (expected, others): (Vec<_>, Vec<_>) =
            further.changes.iter().partition(|change| covers(&self.leeway.every_run, change));
        let mut faults: Vec<_> =
            others.iter().map(|change| format!("a further run changed `{change}`")).collect();
        faults.extend(further.error.iter().map(|error| format!("a further run failed: {error}")));
        if faults.is_empty() && expected.is_empty() && !before.is_same_as(&self.world) {
            faults.push(format!("a further run changed the state: {:?}", before.differences(&self.world)));
        }
        faults
    }
}
