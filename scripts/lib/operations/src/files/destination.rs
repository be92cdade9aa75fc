//! A file that gets new content, and the command that must accept it first.

use garboard_sdk::{Metadata, script};

use super::{
    attributes::{Attributes, denies_others},
    require,
};
use crate::prelude::*;

const CANDIDATE: &str = "GARBOARD_CANDIDATE";
const PROGRAM_NOT_FOUND: i32 = 127;

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub path: &'a str,
    pub attributes: Attributes<'a>,
    pub validate: Option<&'a str>,
    pub show_diff: bool,
    pub hide_diff: bool,
}

impl Destination<'_> {
    pub fn check(&self) -> Result<()> {
        let names_file = |shell: &str| shell.contains("%s") && !script::is_empty(shell);
        let why = "`validate` needs `%s`, which stands for the file to check";
        require(self.validate.is_none_or(names_file), "validate", why)
    }

    pub fn file(&self, call: &Call) -> Result<File> {
        let file = self.attributes.file(call, self.path)?;
        let file = if self.show_diff { file.show_diff() } else { file };
        Ok(if self.hide_diff { file.hide_diff() } else { file })
    }

    /// Runs `validate`, if there is one. `others` are the file as it is, and its source.
    pub fn accept(
        &self,
        call: &Call,
        content: &Value,
        others: impl IntoIterator<Item = Metadata>,
    ) -> Result<()> {
        let (Some(validate), path) = (self.validate, self.path) else { return Ok(()) };
        // A symlink's own mode says nothing of the file that it leads to.
        let modes = others.into_iter().map(|other| if other.target.is_some() { 0o600 } else { other.mode });
        let mut modes = modes.chain(self.attributes.mode.map(u32::from));
        let is_private = self.hide_diff || !self.show_diff && modes.any(denies_others);
        // A recording of the plan would keep the command's input.
        if is_private && run::is_plan() {
            return Ok(());
        }

        let word = format!("\"${CANDIDATE}\"");
        let mut shell = validate.replace("'%s'", "%s").replace("\"%s\"", "%s").replace("%s", &word);
        // Only the node can tell whether the file has a secret's text already.
        if matches!(content, Value::Secret(_)) {
            shell = format!("! cmp -s -- {word} \"$1\" || exit 0\n{shell}");
        }
        let command = call.observe(["sh", "-c", "-e", &shell, "sh", path])?;
        let output = command.scratch_file(CANDIDATE, content).label(validate).output()?;

        match output.status()? {
            0 => Ok(()),
            PROGRAM_NOT_FOUND if run::is_plan() => {
                report::note(format!(
                    "{path} is validated at apply, since the node lacks a program of `{validate}`"
                ));
                Ok(())
            }
            PROGRAM_NOT_FOUND => {
                bail!("{path} was left as it is: the node lacks a program of `{validate}`; install it first")
            }
            status if is_private => bail!(
                Code::Exited,
                "{path} was left as it is: `{validate}` exited with status {status}. \
                 Its output is hidden, since the file is private; `show_diff: true` shows it"
            ),
            _ => output.check().map(drop).with_context(|| format!("{path} was left as it is")),
        }
    }
}
