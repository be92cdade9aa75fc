//! Listed programs on the operator's machine. They start in the environment file's folder, and
//! have no `sudo` or follow-ups.

use garboard_calls::{Intent, Place};

use crate::{Command, sys};

/// A program that only looks, and so runs in a plan too.
pub fn observe(argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
    Command::new(Place::Operator, sys::ON_OPERATOR, Intent::Observe).args(argv)
}

/// A program that changes something. A plan withholds it.
pub fn change(argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
    Command::new(Place::Operator, sys::ON_OPERATOR, Intent::Change).args(argv)
}
