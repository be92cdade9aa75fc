//! Debian's and Ubuntu's packages, with nobody to answer questions and perhaps after an interrupted dpkg.
//! It needs the permission `Sudo`.
//!
//! ```no_run
//! # use garboard_sdk::{apt, prelude::*};
//! # fn stage(node: &Node) -> Result<()> {
//! if !node.file("/usr/bin/site-agent").exists()? {
//!     let source = apt::source("site", "https://apt.example.com", "stable").components("main");
//!     apt::on(node).add_source(&source, &apt::Key::Url("https://apt.example.com/key.asc".into()))?;
//!     apt::on(node).install(&["site-agent"])?;
//! }
//! # Ok(()) }
//! ```
//!
//! Each call is a change, so look first.

mod source;

use std::time::Duration;

pub use self::source::{Key, Source, source};
use crate::{Command, Look, Node, Output, Result, Value, Wait, ensure, mins, report, run, secs, state};

const LOCKS: [&str; 4] = [
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/apt/lists/lock",
    "/var/cache/apt/archives/lock",
];

/// apt on this node.
pub fn on(node: &Node) -> Apt {
    Apt {
        node: node.clone(),
        timeout: mins(30),
        lock_timeout: mins(10),
        variables: Vec::new(),
        downgrades: false,
        reinstalls: false,
        recommends: Some(false),
        options: Vec::new(),
        follow_ups: Vec::new(),
        label: None,
        before_adding: None,
    }
}

type Note = fn(&Node, &[&str]) -> Result<()>;

/// A node's apt, and how to run it.
#[derive(Debug, Clone)]
#[must_use = "this only says how to run apt"]
pub struct Apt {
    node: Node,
    timeout: Duration,
    lock_timeout: Duration,
    variables: Vec<(String, Value)>,
    downgrades: bool,
    reinstalls: bool,
    recommends: Option<bool>,
    options: Vec<String>,
    follow_ups: Vec<String>,
    label: Option<String>,
    before_adding: Option<Note>,
}

impl Apt {
    /// For each command; 30 minutes unless set.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// How long another program may hold dpkg's lock; 10 minutes unless set.
    pub fn lock_timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.lock_timeout = timeout.into();
        self
    }

    /// Sets a variable for apt and for fetching keys, such as `https_proxy`.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Whether `NAME=VERSION` may name a version older than the node's.
    pub fn allow_downgrades(mut self, allowed: bool) -> Self {
        self.downgrades = allowed;
        self
    }

    /// Whether packages that dpkg has at the wanted version are installed again.
    pub fn reinstall(mut self, again: bool) -> Self {
        self.reinstalls = again;
        self
    }

    /// Whether an install brings recommended packages; not unless set. `None` leaves it to the node's apt.
    pub fn recommends(mut self, installs: Option<bool>) -> Self {
        self.recommends = installs;
        self
    }

    /// Adds an option to `apt-get install`, such as `--target-release=trixie-backports`.
    pub fn install_option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Notes on the node, before a package or a source changes, that a follow-up is owed.
    pub fn owes(mut self, follow_up: impl Into<String>) -> Self {
        self.follow_ups.push(follow_up.into());
        self
    }

    /// What plans and the journal call an install or a removal.
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.label = Some(text.into());
        self
    }

    /// Is told, before an install, of each package that it will add, dependencies too. A plan can't know them.
    pub fn before_adding(mut self, note: Note) -> Self {
        self.before_adding = Some(note);
        self
    }

    /// Takes names and `NAME=VERSION`. Nothing is removed, unless one is `NAME-`, which goes in the same step.
    /// The package lists are fetched once in a run.
    pub fn install(&self, packages: &[impl AsRef<str>]) -> Result<Output> {
        let was_interrupted = self.finish_interrupted()?;
        self.update()?;
        let recommends = self
            .recommends
            .map(|installs| if installs { "--install-recommends" } else { "--no-install-recommends" });
        let install = self
            .command(["apt-get", "install", "--yes", "--quiet"])
            .args(recommends)
            .args(["-oDpkg::Options::=--force-confdef", "-oDpkg::Options::=--force-confold"]);
        if was_interrupted {
            self.run(install.clone().args(["--no-remove", "--fix-broken"]))?;
        }
        if let Some(note) = self.before_adding.filter(|_| !run::is_plan()) {
            let simulated = self.simulate("install", packages)?.stdout_text()?;
            // An upgrade has the old version in square brackets after its name.
            let is_new = |line: &&str| line.split(' ').nth(2).is_some_and(|word| word.starts_with('('));
            let new = simulated.lines().filter(is_new).filter_map(|line| acted_on(line, "Inst"));
            note(&self.node, &new.collect::<Vec<_>>())?;
        }
        let removes = packages.iter().any(|name| name.as_ref().ends_with('-'));
        let options = [
            ("--no-remove", !removes),
            ("--allow-downgrades", self.downgrades),
            ("--reinstall", self.reinstalls),
        ];
        let options = options.into_iter().filter_map(|(option, is_set)| is_set.then_some(option));
        self.run(self.named(install).args(options).args(&self.options).arg("--").args(packages))
    }

    /// Fetches the package lists, unless this run has since it last added a source. If that source then
    /// fails, it is removed again, so that the node's apt keeps working.
    pub fn update(&self) -> Result<()> {
        if state::this_run().get(&self.fresh_key())?.is_none() {
            self.confirm_source(self.run(self.command(["apt-get", "update", "--quiet"])))?;
            state::this_run().set(&self.fresh_key(), "")?;
        }
        Ok(())
    }

    /// The other packages that would go if these were removed.
    pub fn dependents(&self, names: &[&str]) -> Result<Vec<String>> {
        let simulated = self.simulate("remove", names)?.text()?;
        let is_named = |name: &str| names.iter().any(|named| named.split(':').next() == Some(name));
        Ok(removed_in(&simulated).filter(|name| !is_named(name)).map(String::from).collect())
    }

    /// Removes packages and their [`dependents`](Self::dependents), and with `purge` their configuration.
    pub fn remove(&self, names: &[&str], purge: bool) -> Result<Output> {
        self.finish_interrupted()?;
        let remove = self.command(["apt-get", if purge { "purge" } else { "remove" }, "--yes", "--quiet"]);
        self.run(self.named(remove).arg("--").args(names))
    }

    /// Those of the packages that no other needs go, with their configuration. Returns the rest.
    pub fn purge<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let takes_others = |some: &[&str]| -> Result<bool> {
            let output = self.simulate("purge", some)?;
            let text = output.stdout_text()?;
            Ok(!output.succeeded()? || removed_in(&text).any(|name| !names.contains(&name)))
        };
        let mut going = names.to_vec();
        if !going.is_empty() && takes_others(names)? {
            going.clear();
            for name in names {
                match takes_others(&[name])? {
                    true => report::note(format!("the package {name} stays, since others need it")),
                    false => going.push(name),
                }
            }
            let is_safe = going.is_empty() || !takes_others(&going)?;
            ensure!(
                is_safe,
                "removing {} would take other packages along; remove them by hand",
                going.join(", ")
            );
        }
        if !going.is_empty() {
            self.wait_for_lock()?;
            let purge =
                self.command(["apt-get", "purge", "--yes", "--quiet", "--allow-change-held-packages"]);
            self.run(self.named(purge).arg("--").args(&going))?;
        }
        Ok(names.iter().copied().filter(|name| !going.contains(name)).collect())
    }

    /// Keeps these packages at their versions.
    pub fn hold(&self, names: &[&str]) -> Result<()> {
        self.mark("hold", names)
    }

    /// Lets them change again.
    pub fn unhold(&self, names: &[&str]) -> Result<()> {
        self.mark("unhold", names)
    }

    fn mark(&self, how: &str, names: &[&str]) -> Result<()> {
        if !names.is_empty() {
            self.run(self.owing(self.command(["apt-mark", how, "--"])).args(names))?;
        }
        Ok(())
    }

    fn simulate(&self, verb: &str, packages: &[impl AsRef<str>]) -> Result<Output> {
        let options = ["--simulate", "--no-install-recommends", "--allow-change-held-packages"];
        let command = self.node.observe(["apt-get"]).args(options).args([verb, "--"]).args(packages);
        command.sudo().env("LC_ALL", "C").output()
    }

    /// Set in this run's store while the node's package lists are fresh.
    fn fresh_key(&self) -> String {
        format!("apt-lists/{}", self.node.name)
    }

    fn command<const N: usize>(&self, argv: [&str; N]) -> Command {
        // Ubuntu's needrestart would otherwise restart services after each install.
        let command = self.node.change(argv).sudo().env("NEEDRESTART_SUSPEND", "1");
        self.with_options(command.env("DEBIAN_FRONTEND", "noninteractive").env("LC_ALL", "C"))
    }

    fn owing(&self, command: Command) -> Command {
        self.follow_ups.iter().fold(command, Command::owes)
    }

    /// For the install or removal that the caller asked for.
    fn named(&self, command: Command) -> Command {
        self.label.iter().fold(self.owing(command), Command::label)
    }

    fn with_options(&self, command: Command) -> Command {
        self.variables
            .iter()
            .fold(command.timeout(self.timeout), |command, (name, value)| command.env(name, value))
    }

    /// Another program may take the lock at any moment. apt has then done nothing, and can run again.
    fn run(&self, command: Command) -> Result<Output> {
        let mut output = command.clone().output()?;
        for _ in 0..5 {
            if output.is_withheld() || output.succeeded()? || !is_about_a_lock(&output.stderr_text()?) {
                break;
            }
            self.wait_for_lock()?;
            output = command.clone().output()?;
        }
        output.check().cloned()
    }

    /// Returns whether dpkg had left work unfinished.
    fn finish_interrupted(&self) -> Result<bool> {
        let was_interrupted = self.wait_for_lock()?;
        if was_interrupted {
            // This fails if dependencies are missing, which an install then fixes.
            self.command(["dpkg", "--force-confdef", "--force-confold", "--configure", "--pending"])
                .output()?;
        }
        Ok(was_interrupted)
    }

    /// Returns whether dpkg has left work unfinished.
    fn wait_for_lock(&self) -> Result<bool> {
        Wait::new("dpkg's lock", self.lock_timeout).every(secs(2)).until(|| {
            let look = self.node.observe_sh(include_str!("dpkg.sh")).label("look at dpkg");
            let found = look.sudo().env("LC_ALL", "C").text()?;
            let holder = found.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                ["lock", pid, program, path] if LOCKS.contains(&path) => {
                    Some(format!("{program} (process {pid}) holds {path}"))
                }
                _ => None,
            });
            let was_interrupted = found.lines().any(|line| line == "interrupted");
            Ok(holder.filter(|_| !run::is_plan()).map_or(Look::Done(was_interrupted), Look::NotYet))
        })
    }
}

/// The package in a simulation's line that starts with this word, without its architecture.
fn acted_on<'a>(line: &'a str, verb: &str) -> Option<&'a str> {
    line.strip_prefix(verb)?.split_whitespace().next()?.split(':').next()
}

fn removed_in(simulated: &str) -> impl Iterator<Item = &str> {
    simulated.lines().filter_map(|line| acted_on(line, "Purg").or(acted_on(line, "Remv")))
}

fn is_about_a_lock(complaint: &str) -> bool {
    ["Could not get lock", "lock was locked by", "is locked by another"]
        .iter()
        .any(|words| complaint.contains(words))
}
