//! The stage `kubernetes`: kubeadm, the kubelet and kubectl at the exact version.

use garboard_cluster::{
    bundle::{self, Bundle},
    machine::Machine,
    prelude::*,
};
use garboard_sdk::systemd::{explained, systemctl};

use crate::{
    Settings,
    settings::{PROGRAMS, Packages},
};

const RELOAD: &str = "reload-kubelet-unit";

const SERVICE: &str = "[Unit]
Description=The Kubernetes node agent
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/local/bin/kubelet
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
";

/// How the kubelet finds what kubeadm writes for it.
const DROP_IN: &str = "[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-DEFAULTS/kubelet
ExecStart=
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml \\
    --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
    $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let machine = &settings.machine(node)?;
    let facts = look(machine, settings)?;
    // A member's programs are changed by the upgrade's stages, in their order.
    let awaits_upgrade =
        facts.has("joined") && version_of(&facts, "kubelet").is_some_and(|it| it != settings.version);
    if !awaits_upgrade {
        converge(machine, settings, &facts, &PROGRAMS)?;
    }
    // On a new node, kubeadm starts it once it has a config.
    let is_ours_to_enable = facts.has("joined") || settings.packages() != Packages::Existing;
    if is_ours_to_enable && !facts.is_enabled("kubelet") {
        let enable = systemctl(node, ["enable", "kubelet"]).args(facts.has("joined").then_some("--now"));
        explained(node, "kubelet", enable.run())?;
    }
    Ok(())
}

/// Brings some of the programs to `version`, and restarts nothing.
pub fn install(node: &Node, settings: &Settings, names: &[&str]) -> Result<()> {
    let machine = &settings.machine(node)?;
    converge(machine, settings, &look(machine, settings)?, names)
}

fn look(machine: &Machine, settings: &Settings) -> Result<Facts> {
    let packages = PROGRAMS.iter().filter(|_| settings.packages() == Packages::Apt);
    Facts::of(machine.look("look at Kubernetes' programs", include_str!("programs.sh")).args(packages))
}

fn converge(machine: &Machine, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<()> {
    let changed = match settings.packages() {
        Packages::Existing => return require_version(facts, settings.version, names),
        Packages::Apt => from_repository(machine, settings, facts, names)?,
        Packages::Bundle => from_bundle(machine, settings, facts, names)?,
    };
    if changed && !run::is_plan() {
        require_version(&look(machine, settings)?, settings.version, names)?;
    }
    Ok(())
}

fn version_of(facts: &Facts, program: &str) -> Option<Version> {
    Version::among(facts.get(program))
}

fn require_version(facts: &Facts, wanted: Version, names: &[&str]) -> Result<()> {
    let wrong = names.iter().filter_map(|program| match version_of(facts, program) {
        Some(found) if found == wanted => None,
        Some(found) => Some(format!("{program} is {found}")),
        None => Some(format!("{program} is missing or doesn't run")),
    });
    let wrong = wrong.collect::<Vec<_>>().join(", ");
    ensure!(wrong.is_empty(), "`version` is {wanted}, but on root's PATH {wrong}");
    Ok(())
}

/// A program that is right already stays, wherever it came from.
fn from_repository(machine: &Machine, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<bool> {
    let (packages, version) = (&machine.packages, settings.version);
    let package = |name: &str| packages.package(facts, name);
    let those = |test: &dyn Fn(&str) -> bool| -> Vec<&str> {
        names.iter().copied().filter(|name| test(name)).collect()
    };
    let wrong = those(&|name| version_of(facts, name) != Some(version) || package(name).is_broken);
    if !wrong.is_empty() {
        packages.add_kubernetes_repository(version)?;
        packages.set_held(&those(&|name| wrong.contains(&name) && package(name).is_held), false)?;
        // A package whose program is gone is installed again.
        let is_damaged = |name: &&str| Version::parse(package(name).version) == Some(version);
        packages.install_version(&wrong, version, wrong.iter().any(is_damaged))?;
    }
    let is_loose = |name: &str| package(name).is_installed && !package(name).is_held;
    packages.set_held(&those(&|name| wrong.contains(&name) || is_loose(name)), true)?;
    Ok(!wrong.is_empty())
}

/// A member keeps the programs that are at the right version, and its kubelet's unit.
fn from_bundle(machine: &Machine, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<bool> {
    let is_kept = |name: &str| facts.has("joined") && version_of(facts, name) == Some(settings.version);
    let path = settings.bundle.as_ref().context("`packages` is `bundle`, but no `bundle` is set")?;
    let bundle = Bundle::open(&bundle::folder(path, bundle::architecture(facts.get("machine"))?))?;
    let (node, mut changed) = (machine.node, false);
    if names.contains(&"kubelet") && !is_kept("kubelet") {
        let file = |name: &str| node.file(format!("/etc/systemd/system/{name}")).sudo().owes(RELOAD);
        let drop_in = DROP_IN.replace("DEFAULTS", machine.distribution.service_defaults);
        write_all([
            (file("kubelet.service"), format!("{MARK}\n{SERVICE}")),
            (file("kubelet.service.d/10-kubeadm.conf"), format!("{MARK}\n{drop_in}")),
        ])?;
        node.if_owed(RELOAD, || systemctl(node, ["daemon-reload"]).run())?;
        node.file("/etc/kubernetes/manifests").sudo().make_directory()?;
    }
    for name in names.iter().copied().filter(|name| !is_kept(name)) {
        let file = node.file(format!("/usr/local/bin/{name}")).sudo().mode(0o755);
        changed |= bundle.upload(&format!("bin/{name}"), &file)?
            || version_of(facts, name) != Some(settings.version);
    }
    Ok(changed)
}
