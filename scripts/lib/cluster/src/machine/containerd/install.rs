//! containerd's package, from the distribution or from Docker, at a version that Kubernetes goes with.

use super::settings::RuntimeSource;
use crate::{
    distribution::{Distribution, ledger},
    machine::Machine,
    prelude::*,
};

/// A node's containerd, and what is asked of it.
pub struct Runtime<'a> {
    pub machine: &'a Machine<'a>,
    /// With `joined`, the versions of `containerd` and `kubelet`, and the lines of `runtime_packages`.
    pub facts: &'a Facts,
    pub source: Option<RuntimeSource>,
    pub kubernetes: Version,
    /// The node is in its turn of a rollout.
    pub is_drained: bool,
}

impl Runtime<'_> {
    fn version(&self) -> Option<Version> {
        Version::among(self.facts.get("containerd"))
    }

    fn least(&self) -> Version {
        releases::of(self.kubernetes).containerd
    }

    /// A member whose kubelet stays at its version keeps the containerd that it has been running on.
    fn is_too_old(&self) -> bool {
        let is_at_version = Version::among(self.facts.get("kubelet")) == Some(self.kubernetes);
        let is_left_alone = self.facts.has("joined") && is_at_version && !self.is_drained;
        !is_left_alone && self.version().is_some_and(|version| version < self.least())
    }

    /// The package that its containerd is from, if it is from one.
    fn current_package(&self) -> Option<&'static str> {
        let Distribution { containerd_package, docker_package, .. } = *self.machine.distribution;
        [docker_package, containerd_package].into_iter().find(|name| {
            let package = self.machine.packages.package(self.facts, name);
            package.is_installed || package.is_broken
        })
    }

    fn is_installed(&self, name: &str) -> bool {
        self.machine.packages.package(self.facts, name).is_installed
    }

    fn is_missing(&self) -> bool {
        !self.facts.has("containerd") || self.current_package().is_some_and(|name| !self.is_installed(name))
    }

    /// Whether a package has to be installed.
    fn is_due(&self) -> bool {
        let Distribution { containerd_package, docker_package, .. } = *self.machine.distribution;
        match self.source {
            Some(RuntimeSource::Existing) => false,
            Some(RuntimeSource::Docker) if !self.is_installed(docker_package) => true,
            Some(RuntimeSource::Distribution) if !self.is_installed(containerd_package) => true,
            _ => self.is_missing() || self.is_too_old(),
        }
    }

    /// Whether its containerd is to be replaced under running pods, which has to wait for a drain.
    pub fn awaits_drain(&self) -> bool {
        self.is_due() && self.facts.has("joined") && !self.is_missing() && !self.is_drained
    }

    fn need(&self) -> String {
        format!("Kubernetes {} needs containerd {} or later", self.kubernetes, self.least())
    }

    /// For a containerd that we may not change.
    pub fn refuse_old(&self, advice: &str) -> Result<()> {
        match self.version().filter(|_| self.is_too_old()) {
            Some(version) => bail!("{}, and it has {version}; {advice}", self.need()),
            None => Ok(()),
        }
    }

    /// Why the node can't get a containerd that is new enough. It changes nothing.
    pub fn check(&self) -> Result<()> {
        if self.source == Some(RuntimeSource::Existing) {
            self.refuse_old("upgrade it, since `containerd.source` is `existing`")
        } else if self.is_due() {
            self.choose().map(drop)
        } else {
            Ok(())
        }
    }

    /// The package to install.
    fn choose(&self) -> Result<&'static str> {
        let Distribution { containerd_package, docker_package, docker_engine_package, program, .. } =
            *self.machine.distribution;
        let current = self.current_package();
        // Such a program stands before a package's on the PATH, and has a unit of its own.
        if current.is_none() {
            self.refuse_old("it is from no package, so drain the node and upgrade it by hand")?;
        }
        if self.source == Some(RuntimeSource::Docker)
            || self.source.is_none() && current == Some(docker_package)
        {
            return Ok(docker_package);
        }
        let offered = self.machine.packages.offered(containerd_package)?;
        let Some(offered) = offered.filter(|offered| *offered < self.least()) else {
            return Ok(containerd_package);
        };
        let lack = format!("{}, and {program} lists only {offered} from the distribution", self.need());
        ensure!(self.source.is_none(), "{lack}; remove `containerd.source`, to take Docker's package");
        ensure!(
            !self.is_installed(docker_engine_package),
            "{lack}. Docker's package would remove {docker_engine_package}; set `containerd.source: docker` to \
             allow that"
        );
        Ok(docker_package)
    }

    /// Chooses by fresh lists, and makes sure that the package can be had.
    fn provide(&self) -> Result<&'static str> {
        let packages = &self.machine.packages;
        packages.refresh()?;
        let name = self.choose()?;
        if name == self.machine.distribution.docker_package {
            let added = packages.add_docker_repository(self.facts.get("os"), self.facts.get("codename"));
            added.with_context(|| format!("{}, from the package {name}", self.need()))?;
            ensure!(
                run::is_plan() || packages.offered(name)? >= Some(self.least()),
                "{}, and Docker's repository has no such {name}; set `apt.docker.url` to one that has",
                self.need()
            );
        }
        Ok(name)
    }

    /// Installs what is due, and holds the package, since an upgrade of the system would otherwise change
    /// its major version under running pods. Returns the install's output, if there was one.
    pub fn converge(&self) -> Result<Option<Output>> {
        let Machine { node, packages, distribution, .. } = self.machine;
        let is_held = |name: &&str| packages.package(self.facts, name).is_held;
        if !self.is_due() {
            let loose = self.current_package().filter(|name| !is_held(name));
            return packages.set_held(loose.as_slice(), true).map(|()| None);
        }
        // Also for a later turn, so that a repository that fails stops the run before the control plane moves.
        let name = self.provide()?;
        if self.awaits_drain() {
            report::note(format!("`apply` installs the package {name} once it has drained this node"));
            return Ok(None);
        }
        if !self.facts.has("containerd") {
            ledger::add(node, "runtime", &["containerd"])?;
        }
        if self.facts.has("joined") {
            care::disrupt(node)?;
        }
        let is_dockers = name == distribution.docker_package;
        let rivals = if is_dockers { distribution.docker_conflicts } else { &[distribution.docker_package] };
        let rivals: Vec<_> = rivals.iter().copied().filter(|rival| self.is_installed(rival)).collect();
        packages
            .set_held(&rivals.iter().copied().chain([name]).filter(is_held).collect::<Vec<_>>(), false)?;
        let installed = packages.install(&[name], &rivals)?;
        packages.set_held(&[name], true)?;
        Ok(Some(installed))
    }
}
