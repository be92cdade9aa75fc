//! What differs between apt and dnf.

use std::time::Duration;

use garboard_sdk::apt::{self, Apt};

use super::{Package, Packages};
use crate::{facts::Facts, prelude::*};

const PATIENCE: Duration = mins(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Apt,
    Dnf,
}

/// The SDK's apt, with the call's `notify`.
pub fn apt_of(call: &Call) -> Result<Apt> {
    Ok(call.notify.iter().fold(apt::on(call.node()?), Apt::owes))
}

impl Manager {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apt => "apt",
            Self::Dnf => "dnf",
        }
    }

    /// What the shell function `choose_manager` printed.
    pub(crate) fn chosen(facts: &Facts) -> Result<Self> {
        let chosen = [Self::Apt, Self::Dnf].into_iter().find(|it| it.name() == facts.get("manager"));
        chosen.context("by /etc/os-release, the node is like neither Debian nor Fedora; if it has apt or dnf, set `manager`")
    }

    /// The ways to write an installed version, from the longest. dnf needs no epoch and no release.
    pub(super) fn spellings(self, installed: &str) -> Vec<&str> {
        if self == Self::Apt {
            return vec![installed];
        }
        let whole = [installed, installed.split_once(':').map_or(installed, |(_, rest)| rest)];
        whole
            .into_iter()
            .flat_map(|text| [text, text.rsplit_once('-').map_or(text, |(rest, _)| rest)])
            .collect()
    }

    pub(super) fn is_older(self, call: &Call, wanted: &str, installed: &str) -> Result<bool> {
        let wanted = wanted.trim_end_matches('*').trim_end_matches(['.', '-', ':']);
        if self == Self::Apt {
            return call.observe(["dpkg", "--compare-versions", wanted, "lt", installed])?.succeeds();
        }
        let installed = match installed.split_once(':') {
            Some((_, without_epoch)) if !wanted.contains(':') => without_epoch,
            _ => installed,
        };
        let compare = format!("%{{lua:print(rpm.vercmp('{wanted}', '{installed}'))}}");
        Ok(call.observe(["rpm", "--eval", &compare])?.text()? == "-1")
    }

    /// The other packages that need these.
    pub(super) fn dependents(self, call: &Call, names: &[&str]) -> Result<Vec<String>> {
        if self == Self::Apt {
            return apt_of(call)?.dependents(names);
        }
        let test = call.observe(["rpm", "--erase", "--test", "--allmatches"])?.args(names);
        let output = test.env("LC_ALL", "C").output()?;
        let complaints = output.stderr_text()?;
        let needing = complaints.lines().filter_map(|line| line.split_once(" is needed by (installed) "));
        let mut needing: Vec<_> = needing.map(|(_, package)| package.to_owned()).collect();
        if needing.is_empty() {
            output.check()?;
        }
        needing.sort();
        needing.dedup();
        Ok(needing)
    }

    pub(super) fn install(
        self,
        call: &Call,
        packages: &Packages,
        wanted: &[&Package],
        label: &str,
    ) -> Result<Output> {
        let between = if self == Self::Apt { '=' } else { '-' };
        let word = |Package { name, version, .. }: &&Package| match version {
            Some(version) => format!("{name}{between}{version}"),
            None => name.to_string(),
        };
        let words: Vec<_> = wanted.iter().map(word).collect();
        if self == Self::Apt {
            let apt = apt_of(call)?.timeout(timeout(packages)).label(label);
            // apt-get would take a name that it doesn't know as a regular expression.
            let apt = apt.install_option("-oAPT::Cmd::Pattern-Only=true");
            return apt
                .recommends(packages.install_recommends)
                .allow_downgrades(packages.allow_downgrade)
                .install(&words);
        }
        let weak =
            packages.install_recommends.map(|installs| format!("--setopt=install_weak_deps={installs}"));
        // Lists from before the version was published would not have it.
        dnf(call, packages, "install")?.arg("--refresh").args(weak).args(words).label(label).run()
    }

    pub(super) fn remove(
        self,
        call: &Call,
        packages: &Packages,
        names: &[&str],
        label: &str,
    ) -> Result<Output> {
        if self == Self::Apt {
            return apt_of(call)?.timeout(timeout(packages)).label(label).remove(names, packages.purge);
        }
        let remove = dnf(call, packages, "remove")?.arg("--setopt=clean_requirements_on_remove=false");
        remove.args(names).label(label).run()
    }
}

fn timeout(packages: &Packages) -> Duration {
    packages.timeout.map_or(PATIENCE, Duration::from)
}

fn dnf(call: &Call, packages: &Packages, verb: &str) -> Result<Command> {
    Ok(call.change(["dnf", verb, "--assumeyes"])?.timeout(timeout(packages)))
}
