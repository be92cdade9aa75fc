//! The sweep, in a test's words.

use garboard_sim::{Fault, Made};

use super::{Bed, Change, Outcome, World, answers::FromHandlers, run::conclude};

#[track_caller]
fn starting_with(start: &str) -> String {
    let advice = "name each by its start or its label, or see `bed.recurring()`";
    assert!(!start.is_empty(), "an empty text would exempt every change; {advice}");
    format!("{start}*")
}

impl Bed {
    /// Lets a sweep see changes twice whose text or label starts so, since that does no harm.
    #[track_caller]
    pub fn repeatable(&mut self, start: &str) {
        self.exemptions.repeatable.push(starting_with(start));
    }

    /// Lets a resumed run do without changes whose text or label starts so.
    #[track_caller]
    pub fn optional(&mut self, start: &str) {
        self.exemptions.optional.push(starting_with(start));
    }

    /// Declares that every run makes the changes whose text or label starts so. They are repeatable too.
    #[track_caller]
    pub fn every_run(&mut self, start: &str) {
        self.exemptions.every_run.push(starting_with(start));
    }

    /// Declares that the action does all of its work anew once it has finished, as a reboot does. A run
    /// that follows an interruption must still lose nothing, and do nothing twice.
    pub fn recurring(&mut self) {
        self.exemptions.is_recurring = true;
    }

    /// From the bed as it is, cuts the action off after each effect, and runs it again. It panics unless,
    /// each time, the world ends as after an undisturbed run and no change was lost or made twice; and
    /// unless a run after the undisturbed one changes nothing.
    ///
    /// The work of [`Node::if_owed`](crate::Node::if_owed) may be repeated, unless it `settles`.
    /// The bed is left after an undisturbed run, whose outcome is returned.
    #[track_caller]
    pub fn sweep(&mut self, action: &str) -> Outcome {
        let (first, further, swept) = self.trial(action, false, |trial| {
            let first = trial.run(&self.world)?;
            if !first.has_succeeded() {
                return Ok((first, Vec::new(), None));
            }
            let further = trial.second_run(&first, &self.exemptions)?;
            // Handlers stay on the test's thread, so the runs take turns.
            let in_turn = |worlds: Vec<&World>| worlds.into_iter().map(|world| trial.run(world)).collect();
            let swept =
                further.is_empty().then(|| trial.sweep(&self.world, &first, &self.exemptions, 1, in_turn));
            Ok((first, further, swept.transpose()?))
        });
        let outcome = self.take(first).ok();
        let Some(swept) = swept else {
            panic!("after an undisturbed run:\n{}", lines(further, "a further run"))
        };
        assert!(
            swept.faults.is_empty(),
            "cut off {}:\n{}",
            swept.moment,
            lines(swept.faults, "the next run")
        );
        let is_idle = outcome.changes.is_empty() && swept.interruptions == 0;
        assert!(!is_idle, "`{action}` has no effect on this bed, so a sweep proves nothing");
        outcome
    }
}

fn lines(faults: Vec<Fault<FromHandlers>>, run: &str) -> String {
    let named = |made: &Made| Change { what: made.name().into(), ..Change::of(made) };
    let harmless = |how: &str, made: &Made, method: &str| {
        format!("{how}: `{}`; if that does no harm, say so by bed.{method}(..)", named(made))
    };
    let line = |fault| match fault {
        Fault::Failed(ended) => format!("{run} failed: {}", conclude(*ended).1.failure()),
        Fault::Changed(made) => format!("{run} changed `{}`", named(&made)),
        Fault::MadeTwice(made) => harmless("made twice", &made, "repeatable"),
        Fault::Lost(made) => harmless("lost", &made, "optional"),
        Fault::Unsteady(made) => harmless("not made by another run from the same start", &made, "optional"),
        Fault::Differs(difference) => format!("another end state: {difference}"),
    };
    faults.into_iter().map(line).collect::<Vec<_>>().join("\n")
}
