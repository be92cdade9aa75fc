//! Exit statuses. Scripts depend on them.

use garboard_effect::{Code, Summary};

use crate::view;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    /// Nothing was touched.
    BadInput = 2,
    Drift = 3,
    /// For a lock or a person.
    Waiting = 4,
}

impl Exit {
    pub fn of(summary: &Summary, check: bool) -> Self {
        let ran = summary.changed + summary.unchanged + summary.after_apply + summary.waiting > 0;
        match summary.error.as_ref().map(|error| error.code) {
            _ if summary.failed > 0 || summary.interrupted => Self::Failed,
            Some(Code::Invalid) if !ran => Self::BadInput,
            Some(Code::Waiting) => Self::Waiting,
            Some(_) => Self::Failed,
            None if summary.waiting > 0 => Self::Waiting,
            None if check && summary.changed + summary.after_apply > 0 => Self::Drift,
            None => Self::Done,
        }
    }

    /// A command whose answer could not be written has failed, whatever it found.
    pub fn leave(mut self) -> ! {
        crate::consent::restore_terminal();
        if let Some(cause) = view::lost_output() {
            view::print_error(
                &Code::Failed.with(format!("writing to stdout: {cause}; the output is not whole")),
            );
            if self != Self::BadInput {
                self = Self::Failed;
            }
        }
        std::process::exit(self as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gravest_news_decides() {
        let none = Summary::default;
        let error = |code: Code| Some(code.with("x"));
        for (summary, exit) in [
            (Summary { unchanged: 1, ..none() }, Exit::Done),
            (Summary { changed: 1, ..none() }, Exit::Drift),
            (Summary { after_apply: 1, ..none() }, Exit::Drift),
            (Summary { changed: 1, waiting: 1, ..none() }, Exit::Waiting),
            (Summary { waiting: 1, failed: 1, ..none() }, Exit::Failed),
            (Summary { interrupted: true, ..none() }, Exit::Failed),
            (Summary { error: error(Code::Waiting), ..none() }, Exit::Waiting),
            (Summary { error: error(Code::Invalid), skipped: 2, ..none() }, Exit::BadInput),
            (Summary { error: error(Code::Invalid), changed: 1, ..none() }, Exit::Failed),
        ] {
            assert_eq!(Exit::of(&summary, true), exit, "{summary:?}");
        }
        assert_eq!(Exit::of(&Summary { changed: 1, ..none() }, false), Exit::Done);
    }
}
