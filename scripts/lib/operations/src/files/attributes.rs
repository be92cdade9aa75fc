//! The mode, owner and group that a path should have.

use garboard_sdk::Metadata;

use super::paths;
use crate::prelude::*;

/// What is `None` stays as it is.
#[derive(Clone, Copy, Default)]
pub struct Attributes<'a> {
    pub mode: Option<Mode>,
    pub owner: Option<&'a str>,
    pub group: Option<&'a str>,
}

/// The host's rule: a file that others may not read is private.
pub fn denies_others(mode: u32) -> bool {
    mode & 0o004 == 0
}

impl<'a> Attributes<'a> {
    pub fn new(mode: Option<Mode>, owner: &'a Option<String>, group: &'a Option<String>) -> Self {
        Self { mode, owner: owner.as_deref(), group: group.as_deref() }
    }

    pub fn is_empty(&self) -> bool {
        self.mode.is_none() && self.owner.is_none() && self.group.is_none()
    }

    /// The path, for a change that also sets these.
    pub fn file(&self, call: &Call, path: &str) -> Result<File> {
        let file = self.mode.into_iter().fold(call.file(path)?, File::mode);
        let file = self.owner.into_iter().fold(file, File::owner);
        Ok(self.group.into_iter().fold(file, File::group))
    }

    /// As `chown` takes it, or empty.
    pub fn ownership(&self) -> String {
        let group = self.group.map(|group| format!(":{group}")).unwrap_or_default();
        format!("{}{group}", self.owner.unwrap_or_default())
    }

    /// Sets them by commands. Writing the content again could lose what a program has added meanwhile.
    pub fn set_on_existing(&self, call: &Call, path: &str, old: &Metadata) -> Result<bool> {
        let argument = paths::as_argument(path);
        let mode = self.mode.map_or(old.mode, u32::from);
        let changes_owner = !self.owns(call, &argument, old)?;
        if changes_owner {
            let label = format!("change the owner of {path} from {}:{}", old.owner, old.group);
            call.change(["chown", "-h", "--", &self.ownership(), &argument])?.label(label).run()?;
        }
        // A new owner clears the setuid and setgid bits.
        if mode != old.mode || changes_owner && mode & 0o6000 != 0 {
            let label = format!("change the mode of {path} from {:04o}", old.mode);
            call.change(["chmod", &format!("{mode:04o}"), &argument])?.label(label).run()?;
        }
        Ok(changes_owner || mode != old.mode)
    }

    /// An owner or group is the same by name or by number.
    fn owns(&self, call: &Call, argument: &str, old: &Metadata) -> Result<bool> {
        for (wanted, name, format) in [(self.owner, &old.owner, "%u"), (self.group, &old.group, "%g")] {
            let Some(wanted) = wanted.filter(|wanted| wanted != name) else { continue };
            if wanted.parse::<u32>().is_err()
                || call.observe(["stat", "-c", format, argument])?.text()? != wanted
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
