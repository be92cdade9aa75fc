//! The stage `kubernetes`: kubeadm, the kubelet and kubectl at the exact version.

use garboard_sdk::{
    prelude::*,
    systemd::{explained, systemctl},
};

use super::{
    MARK, Packages,
    apt::{self, package},
    architecture,
    bundle::{self, Bundle},
    repository::Upstream,
    script, units,
};
use crate::{Settings, facts::Facts, version::Version};

pub const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];

const RELOAD: &str = "reload-kubelet-unit";

const UNIT: &str = "[Unit]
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
EnvironmentFile=-/etc/default/kubelet
ExecStart=
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml \\
    --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
    $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
";

pub fn kubernetes(node: &Node, settings: &Settings) -> Result<()> {
    let facts = look(node)?;
    // A member's programs are changed by the upgrade's stages, in their order.
    let awaits_upgrade =
        facts.has("joined") && version_of(&facts, "kubelet").is_some_and(|it| it != settings.version);
    if !awaits_upgrade {
        converge(node, settings, &facts, &PROGRAMS)?;
    }
    // On a new node, kubeadm starts it once it has a config.
    let is_ours_to_enable = facts.has("joined") || settings.prepare.packages() != Packages::Existing;
    if is_ours_to_enable && !units::is_enabled(&facts, "kubelet") {
        let enable = systemctl(node, ["enable", "kubelet"]).args(facts.has("joined").then_some("--now"));
        explained(node, "kubelet", enable.run())?;
    }
    Ok(())
}

/// Brings some of the programs to `version`, and restarts nothing.
pub fn install_programs(node: &Node, settings: &Settings, names: &[&str]) -> Result<()> {
    converge(node, settings, &look(node)?, names)
}

fn look(node: &Node) -> Result<Facts> {
    Facts::of(Facts::command(node, "look at Kubernetes' programs", script!("kubernetes.sh")))
}

fn converge(node: &Node, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<()> {
    let changed = match settings.prepare.packages() {
        Packages::Existing => return require_version(facts, settings.version, names),
        Packages::Apt => from_apt(node, settings, facts, names)?,
        Packages::Bundle => from_bundle(node, settings, facts, names)?,
    };
    if changed && !run::is_plan() {
        require_version(&look(node)?, settings.version, names)?;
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
fn from_apt(node: &Node, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<bool> {
    let (apt, version) = (apt::on(node, settings)?, settings.version);
    let those = |test: &dyn Fn(&str) -> bool| -> Vec<&str> {
        names.iter().copied().filter(|name| test(name)).collect()
    };
    let wrong = those(&|name| version_of(facts, name) != Some(version) || package(facts, name).is_broken);
    if !wrong.is_empty() {
        let upstream = Upstream {
            name: "kubernetes",
            url: "https://pkgs.k8s.io/core:/stable:/v{minor}/deb",
            key: "Release.key",
            placeholder: ("{minor}", &format!("{}.{}", version.major, version.minor)),
            suite: "/",
            component: None,
        };
        settings.prepare.apt.kubernetes.add(&apt, &upstream)?;
        apt.unhold(&those(&|name| wrong.contains(&name) && package(facts, name).is_held))?;
        // The package's revision varies. One that dpkg has, although its program is gone, is installed again.
        let is_damaged = |name: &&str| Version::parse(package(facts, name).version) == Some(version);
        let packages: Vec<_> = wrong.iter().map(|name| format!("{name}={version}-*")).collect();
        apt.clone().allow_downgrades(true).reinstall(wrong.iter().any(is_damaged)).install(&packages)?;
    }
    let is_loose = |name: &str| package(facts, name).is_installed && !package(facts, name).is_held;
    apt.hold(&those(&|name| wrong.contains(&name) || is_loose(name)))?;
    Ok(!wrong.is_empty())
}

/// A member keeps the programs that are at the right version, and its kubelet's unit.
fn from_bundle(node: &Node, settings: &Settings, facts: &Facts, names: &[&str]) -> Result<bool> {
    let is_kept = |name: &str| facts.has("joined") && version_of(facts, name) == Some(settings.version);
    let path = settings.prepare.bundle.as_ref().context("`packages` is `bundle`, but no `bundle` is set")?;
    let bundle = Bundle::open(&bundle::folder(path, architecture(facts.get("machine"))?))?;
    let mut changed = false;
    if names.contains(&"kubelet") && !is_kept("kubelet") {
        let file = |name: &str| node.file(format!("/etc/systemd/system/{name}")).sudo().owes(RELOAD);
        write_all([
            (file("kubelet.service"), format!("{MARK}\n{UNIT}")),
            (file("kubelet.service.d/10-kubeadm.conf"), format!("{MARK}\n{DROP_IN}")),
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
