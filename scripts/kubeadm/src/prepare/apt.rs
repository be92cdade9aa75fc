//! Installing packages, with nobody to answer questions and perhaps after an interrupted dpkg.

use garboard_sdk::prelude::*;

use super::{ledger, proxy::through_proxy, script};
use crate::{Settings, facts::Facts};

const LOCKS: [&str; 4] = [
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/apt/lists/lock",
    "/var/cache/apt/archives/lock",
];

/// What dpkg knows of a package.
#[derive(Default)]
pub struct Package<'a> {
    pub is_installed: bool,
    /// Its installation was begun and not finished.
    pub is_broken: bool,
    pub is_held: bool,
    pub version: &'a str,
}

pub fn package<'a>(facts: &'a Facts, name: &str) -> Package<'a> {
    let mut fields = facts.get(&format!("package {name}")).split(' ');
    let (Some(status), Some(want)) = (fields.next(), fields.next()) else { return Package::default() };
    Package {
        is_installed: status == "installed",
        is_broken: !matches!(status, "installed" | "not-installed" | "config-files"),
        is_held: want == "hold",
        version: fields.next().unwrap_or_default(),
    }
}

pub struct Apt<'a> {
    pub node: &'a Node,
    pub settings: &'a Settings,
}

impl Apt<'_> {
    /// Takes names, `NAME=VERSION` and apt's options. Nothing is removed unless `may_remove`.
    pub fn install(&self, arguments: &[impl AsRef<str>], may_remove: bool) -> Result<Output> {
        let was_interrupted = self.wait_for_lock()?.has("interrupted");
        if was_interrupted {
            // This fails if dependencies are missing, which apt then mends.
            self.command(["dpkg", "--force-confdef", "--force-confold", "--configure", "--pending"])?
                .output()?;
        }
        if state::this_run().get(&self.fresh_key())?.is_none() {
            self.run(self.command(["apt-get", "update", "--quiet"])?)?;
            state::this_run().set(&self.fresh_key(), "")?;
        }
        let install = self.command(["apt-get", "install", "--yes", "--quiet", "--no-install-recommends"])?;
        let install =
            install.args(["-oDpkg::Options::=--force-confdef", "-oDpkg::Options::=--force-confold"]);
        if was_interrupted {
            self.run(install.clone().args(["--no-remove", "--fix-broken"]))?;
        }
        if !run::is_plan() {
            let simulated = self.simulation("install", arguments).output()?.stdout_text()?;
            // An upgrade has the old version in square brackets after its name.
            let is_new = |line: &&str| line.split(' ').nth(2).is_some_and(|word| word.starts_with('('));
            let new: Vec<_> =
                simulated.lines().filter(is_new).filter_map(|line| acted_on(line, "Inst")).collect();
            ledger::add(self.node, "package", &new)?;
        }
        self.run(install.args((!may_remove).then_some("--no-remove")).args(arguments))
    }

    /// Those of the packages that no other needs go, with their configuration. Returns the rest.
    pub fn purge<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        let takes_others = |output: Output| -> Result<bool> {
            let text = output.stdout_text()?;
            let mut going = text.lines().filter_map(|line| acted_on(line, "Purg").or(acted_on(line, "Remv")));
            Ok(!output.succeeded()? || going.any(|name| !names.contains(&name)))
        };
        let mut going = names.to_vec();
        if takes_others(self.simulation("purge", names).output()?)? {
            going.clear();
            for name in names {
                match takes_others(self.simulation("purge", &[name]).output()?)? {
                    true => report::note(format!("the package {name} stays, since others need it")),
                    false => going.push(name),
                }
            }
            let is_safe = going.is_empty() || !takes_others(self.simulation("purge", &going).output()?)?;
            ensure!(
                is_safe,
                "removing {} would take other packages along; remove them by hand",
                going.join(", ")
            );
        }
        if !going.is_empty() {
            self.wait_for_lock()?;
            self.run(
                self.command(["apt-get", "purge", "--yes", "--quiet", "--allow-change-held-packages"])?
                    .args(&going),
            )?;
        }
        Ok(names.iter().copied().filter(|name| !going.contains(name)).collect())
    }

    fn simulation(&self, verb: &str, arguments: &[impl AsRef<str>]) -> Command {
        let options = ["--simulate", "--no-install-recommends", "--allow-change-held-packages"];
        self.node.observe(["apt-get"]).args(options).arg(verb).args(arguments).sudo().env("LC_ALL", "C")
    }

    /// `how` is `hold` or `unhold`.
    pub fn mark(&self, how: &str, names: &[&str]) -> Result<()> {
        if !names.is_empty() {
            self.run(self.command(["apt-mark", how])?.args(names))?;
        }
        Ok(())
    }

    /// Makes the next install fetch the package lists, which a run otherwise does once.
    pub fn forget_lists(&self) -> Result<()> {
        state::this_run().delete(&self.fresh_key())
    }

    fn fresh_key(&self) -> String {
        format!("apt-lists/{}", self.node.name)
    }

    fn command<const N: usize>(&self, argv: [&str; N]) -> Result<Command> {
        let command = self.node.change(argv).sudo().timeout(self.settings.prepare.apt.timeout);
        // Ubuntu's needrestart would otherwise restart services after each install.
        let command = command.env("DEBIAN_FRONTEND", "noninteractive").env("NEEDRESTART_SUSPEND", "1");
        through_proxy(command.env("LC_ALL", "C"), self.settings)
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

    fn wait_for_lock(&self) -> Result<Facts> {
        Wait::new("dpkg's lock", self.settings.prepare.apt.lock_timeout).every(secs(2)).until(|| {
            let facts = Facts::of(Facts::command(self.node, "look at dpkg", script!("apt.sh")))?;
            let holder = facts.all("lock").find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
                [pid, program, path] if LOCKS.contains(&path) => {
                    Some(format!("{program} (process {pid}) holds {path}"))
                }
                _ => None,
            });
            Ok(holder.filter(|_| !run::is_plan()).map_or(Look::Done(facts), Look::NotYet))
        })
    }
}

/// The package in a simulation's line that starts with this word, without its architecture.
fn acted_on<'a>(line: &'a str, verb: &str) -> Option<&'a str> {
    line.strip_prefix(verb)?.split_whitespace().next()?.split(':').next()
}

fn is_about_a_lock(complaint: &str) -> bool {
    ["Could not get lock", "lock was locked by", "is locked by another"]
        .iter()
        .any(|words| complaint.contains(words))
}
