//! containerd's package, from the distribution or from Docker, at a version that Kubernetes goes with.

use super::{CONFIG, RESTART, config::Config, settings::RuntimeSource};
use crate::{
    distribution::{Distribution, ledger},
    machine::Machine,
    prelude::*,
};

/// Its name sorts first, so that any drop-in of the operator's wins.
const OPEN_FILES: &str = "/etc/systemd/system/containerd.service.d/00-garboard-open-files.conf";

/// A node's containerd, and what is asked of it.
pub struct Runtime<'a> {
    pub machine: &'a Machine<'a>,
    /// With `joined`, the versions of `containerd` and `kubelet`, and the lines of `runtime_packages`.
    pub facts: &'a Facts,
    pub source: Option<RuntimeSource>,
    pub kubernetes: Version,
    /// The node is in its turn of a rollout.
    pub is_drained: bool,
    /// The version that its Node reports, if that was asked.
    pub running_kubelet: Option<Version>,
}

impl Runtime<'_> {
    fn version(&self) -> Option<Version> {
        Version::among(self.facts.get("containerd"))
    }

    fn least(&self) -> Version {
        releases::of(self.kubernetes).containerd
    }

    /// A member whose kubelet stays in its minor keeps the containerd that it has been running on.
    fn is_too_old(&self) -> bool {
        let kubelet = Version::among(self.facts.get("kubelet")).into_iter().chain(self.running_kubelet).min();
        let is_in_minor = kubelet.is_some_and(|kubelet| kubelet.minor >= self.kubernetes.minor);
        let is_left_alone = self.facts.has("joined") && is_in_minor;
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
            return self.refuse_old("upgrade it, since `containerd.source` is `existing`");
        }
        if !self.is_due() {
            return Ok(());
        }
        self.refuse_unpackaged()?;
        // A new node's lists are often as old as its image, so `provide` decides for it.
        if !self.facts.has("joined") {
            return Ok(());
        }
        self.choose().and_then(|name| self.refuse_mirrors(name)).map_err(|mut error| {
            if error.code == Code::Failed {
                let refresh = self.machine.distribution.refresh_lists;
                error.message += &format!(". If its lists of packages are old, run `{refresh}` there first");
            }
            error
        })
    }

    /// Such a program stands before a package's on the PATH, and has a unit of its own.
    fn refuse_unpackaged(&self) -> Result<()> {
        match self.current_package() {
            Some(_) => Ok(()),
            None => self.refuse_old("it is from no package, so drain the node and upgrade it by hand"),
        }
    }

    /// For a package whose CRI wouldn't load with the node's config.
    fn refuse_mirrors(&self, name: &str) -> Result<()> {
        let Some(offered) = self.machine.packages.offered(name)? else { return Ok(()) };
        let config = self.machine.node.file(CONFIG).sudo().read_text()?.unwrap_or_default();
        ensure!(
            !Config::parse(&config).context(CONFIG)?.has_mirrors_that_break(offered),
            "it would get {name} {offered}, whose CRI doesn't load with the `registry.mirrors` in {CONFIG}; move \
             them into `containerd.registries`, or use a repository that has 2.2.2 or later"
        );
        Ok(())
    }

    /// The package to install.
    fn choose(&self) -> Result<&'static str> {
        let Distribution { containerd_package, docker_package, docker_engine_package, program, .. } =
            *self.machine.distribution;
        let current = self.current_package();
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
        self.refuse_unpackaged()?;
        packages.refresh()?;
        let name = self.choose().map_err(known_by_fresh_lists)?;
        if name == self.machine.distribution.docker_package {
            let added = packages.add_docker_repository(self.facts.get("os"), self.facts.get("codename"));
            added.with_context(|| format!("{}, from the package {name}", self.need()))?;
            ensure!(
                run::is_plan() || packages.offered(name)? >= Some(self.least()),
                "{}, and Docker's repository has no such {name}; set `apt.docker.url` to one that has",
                self.need()
            );
        }
        self.refuse_mirrors(name).map_err(known_by_fresh_lists)?;
        Ok(name)
    }

    /// What has to be there when the package starts its daemon.
    fn prepare_for(&self, name: &str) -> Result<()> {
        let node = self.machine.node;
        // containerd 2's unit sets no limit, so pods would inherit systemd's soft one of 1024. A plan may not
        // know Docker's version yet.
        if self.machine.packages.offered(name)?.is_none_or(|offered| offered.major >= 2) {
            let drop_in = node.file(OPEN_FILES).sudo().owes(RESTART);
            drop_in.write(format!("{MARK}\n[Service]\nLimitNOFILE=1048576\n"))?;
        }
        // The package's own config would pass for the operator's, and Docker's turns the CRI off.
        let config = node.file(CONFIG).sudo();
        if self.facts.has("joined") && !config.exists()? {
            config.write(Config::claimed_defaults())?;
        }
        Ok(())
    }

    /// Installs what is due, and holds the package, since an upgrade of the system would otherwise change
    /// its major version under running pods. Returns the install's output, if there was one.
    pub fn converge(&self) -> Result<Option<Output>> {
        let Machine { node, packages, distribution, .. } = self.machine;
        let is_held = |name: &&str| packages.package(self.facts, name).is_held;
        if !self.is_due() {
            let loose = self.current_package().filter(|name| !is_held(name));
            ledger::add(node, "held", loose.as_slice())?;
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
        self.prepare_for(name)?;
        if !is_held(&name) {
            ledger::add(node, "held", &[name])?;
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

/// A plan fetches no lists, so what the old ones rule out may yet work.
fn known_by_fresh_lists(error: Error) -> Error {
    if run::is_plan() && error.code == Code::Failed {
        return Code::Withheld.with(format!("unless fresh lists of packages differ, apply stops: {error}"));
    }
    error
}
