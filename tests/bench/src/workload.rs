//! The work that every contender does, and the proof that it was done.

use std::{
    fmt, fs,
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use garboard_bed::sshd::output_of;

/// In each node's home. It is made afresh before each run.
pub const FOLDER: &str = "job";
pub const UPLOAD: &str = "upload.bin";

#[derive(Clone, Copy)]
pub enum Workload {
    Commands { count: u32 },
    Files { count: u32, bytes: u32, unchanged: bool },
    Upload { mib: u32, unchanged: bool },
}

pub enum Step {
    Run(String),
    /// The controller has the content too, under the same path.
    Write {
        path: String,
        content: String,
    },
    Upload {
        path: String,
    },
}

/// What tells a file from one that was written in its place, or over it.
pub type Stamps = Vec<(PathBuf, u64, i64, i64)>;

impl Workload {
    pub fn steps(self) -> Vec<Step> {
        match self {
            // mkdir fails the second time, so a doubled command can't go unseen.
            Self::Commands { count } => {
                (1..=count).map(|n| Step::Run(format!("mkdir {FOLDER}/{n}"))).collect()
            }
            Self::Files { count, bytes, .. } => (1..=count)
                .map(|n| Step::Write { path: format!("{FOLDER}/{n}.conf"), content: settings(n, bytes) })
                .collect(),
            Self::Upload { .. } => vec![Step::Upload { path: format!("{FOLDER}/{UPLOAD}") }],
        }
    }

    fn is_unchanged(self) -> bool {
        matches!(self, Self::Files { unchanged: true, .. } | Self::Upload { unchanged: true, .. })
    }

    /// Leaves the files to send in the controller's folder.
    pub fn write_sources(self, controller: &Path) -> Result<()> {
        fs::create_dir_all(controller.join(FOLDER))?;
        if let Self::Upload { mib, .. } = self {
            let mut noise = fs::File::open("/dev/urandom")?.take(u64::from(mib) << 20);
            io::copy(&mut noise, &mut fs::File::create(controller.join(FOLDER).join(UPLOAD))?)?;
        }
        for step in self.steps() {
            if let Step::Write { path, content } = step {
                fs::write(controller.join(path), content)?;
            }
        }
        Ok(())
    }

    /// Puts a node in the state that the workload starts from.
    pub fn reset(self, controller: &Path, home: &Path) -> Result<Stamps> {
        let folder = home.join(FOLDER);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        for step in self.steps().into_iter().filter(|_| self.is_unchanged()) {
            if let Step::Write { path, .. } | Step::Upload { path } = step {
                fs::copy(controller.join(&path), home.join(&path))?;
            }
        }
        stamps(&folder)
    }

    pub fn verify(self, controller: &Path, home: &Path, before: &Stamps) -> Result<()> {
        let (steps, after) = (self.steps(), stamps(&home.join(FOLDER))?);
        ensure!(after.len() == steps.len(), "{} steps left {} entries", steps.len(), after.len());
        ensure!(!self.is_unchanged() || after == *before, "a file that was right was written again");
        for (number, step) in (1..).zip(steps) {
            match step {
                Step::Run(line) => {
                    ensure!(home.join(format!("{FOLDER}/{number}")).is_dir(), "`{line}` did not run");
                }
                Step::Write { path, content } => {
                    let found =
                        fs::read_to_string(home.join(&path)).with_context(|| format!("read {path}"))?;
                    ensure!(found == content, "{path} has the wrong content");
                }
                Step::Upload { path } => {
                    output_of(Command::new("cmp").arg(controller.join(&path)).arg(home.join(&path)))
                        .context("the upload differs from its source")?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.is_unchanged() { "unchanged " } else { "" };
        match self {
            Self::Commands { count: 1 } => write!(out, "1 command"),
            Self::Commands { count } => write!(out, "{count} commands"),
            Self::Files { count, .. } => write!(out, "{count} {state}files"),
            Self::Upload { mib, .. } => write!(out, "{mib} MiB {state}upload"),
        }
    }
}

/// Lines of text, different for each file, with nothing that needs quoting.
pub fn settings(file: u32, bytes: u32) -> String {
    let lines = (1..).flat_map(|line| format!("file_{file}.setting_{line} = enabled\n").into_bytes());
    lines.take(bytes as usize - 1).map(char::from).chain(['\n']).collect()
}

pub fn stamps(folder: &Path) -> Result<Stamps> {
    let mut stamps = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let about = entry.metadata()?;
        stamps.push((entry.path(), about.ino(), about.mtime(), about.mtime_nsec()));
    }
    stamps.sort();
    Ok(stamps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::Site;

    #[test]
    fn work_that_is_missing_wrong_or_needless_is_noticed() {
        let site = Site::local().unwrap();
        let (controller, home) = (site.controller(), site.controller().join("home"));
        fs::create_dir(&home).unwrap();
        let files = |unchanged| Workload::Files { count: 2, bytes: 64, unchanged };
        for workload in
            [Workload::Commands { count: 2 }, files(false), Workload::Upload { mib: 1, unchanged: false }]
        {
            let before = workload.reset(&controller, &home).unwrap();
            assert!(workload.verify(&controller, &home, &before).is_err(), "{workload}");
        }

        files(true).write_sources(&controller).unwrap();
        let before = files(true).reset(&controller, &home).unwrap();
        files(true).verify(&controller, &home, &before).unwrap();
        fs::copy(controller.join("job/1.conf"), home.join("draft")).unwrap();
        fs::rename(home.join("draft"), home.join("job/1.conf")).unwrap();
        assert!(files(true).verify(&controller, &home, &before).is_err());
        files(false).verify(&controller, &home, &before).unwrap();
        fs::write(home.join("job/2.conf"), "other").unwrap();
        assert!(files(false).verify(&controller, &home, &before).is_err());
    }
}
