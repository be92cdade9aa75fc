//! The stage `containerd`: installed, configured, and serving the CRI.

pub mod config;
pub mod install;
pub mod registries;
pub mod settings;
mod validate;

use garboard_sdk::systemd::{explained, systemctl};

use self::{
    config::{Config, Wanted},
    install::Runtime,
    settings::Containerd,
};

use super::Machine;
use crate::prelude::*;

pub const CONFIG: &str = "/etc/containerd/config.toml";
const RESTART: &str = "restart-containerd";

/// What the workflow asks of containerd.
pub struct Needs<'a> {
    pub kubernetes: Version,
    pub socket: &'a str,
    /// A command on the node that prints Kubernetes' images, the pause image among them.
    pub list_images: &'a [String],
    /// Where the pause image comes from. Without one, a member keeps its own, and a new node gets the cluster's.
    pub image_repository: Option<&'a str>,
    pub live_image_repository: fn() -> Result<Option<String>>,
    /// The node is in its turn of a rollout, and only then is a member's package replaced.
    pub is_drained: bool,
    /// The version that its Node reports in that turn, since the program may be a newer one already.
    pub running_kubelet: Option<Version>,
}

fn awaits_drain_key(node: &Node) -> String {
    format!("containerd/awaits-drain/{}", node.name)
}

/// Whether this run has found that the member's package is to be replaced.
pub fn awaits_drain(node: &Node) -> Result<bool> {
    Ok(state::this_run().get(&awaits_drain_key(node))?.is_some())
}

pub fn run(machine: &Machine, settings: &Containerd, needs: &Needs) -> Result<()> {
    let Needs { kubernetes, socket, list_images, is_drained, running_kubelet, .. } = *needs;
    let node = machine.node;
    let config = node.file(CONFIG).sudo().owes(RESTART);
    let drop_in =
        node.file("/etc/systemd/system/containerd.service.d/garboard-proxy.conf").sudo().owes(RESTART);
    let look = || {
        let command = machine.look("look at containerd", include_str!("look.sh")).args([socket, MARK]);
        Facts::with_files(command.args(list_images), [&config, &drop_in])
    };
    let (mut facts, [mut old_config, old_drop_in]) = look()?;
    let source = settings.source;
    let runtime = Runtime { machine, facts: &facts, source, kubernetes, is_drained, running_kubelet };
    if settings.is_existing() {
        runtime.check()?;
        let serves = ensure_serves(&facts).context("`containerd.source` is `existing`");
        return explained(node, "containerd", serves);
    }

    if runtime.awaits_drain() {
        state::this_run().set(&awaits_drain_key(node), "")?;
    }
    if let Some(installed) = runtime.converge()? {
        if installed.is_withheld() {
            managed_file::converge(&drop_in, old_drop_in, machine.proxy.drop_in())?;
            registries::converge(node, settings, &facts, config::REGISTRY_FOLDER)?;
            bail!(Code::Withheld, "{CONFIG} is known once containerd is installed");
        }
        (facts, [old_config, _]) = look()?;
        let runtime = Runtime { machine, facts: &facts, source, kubernetes, is_drained, running_kubelet };
        runtime.refuse_old("another containerd may stand before the package's on root's PATH")?;
    }
    let old_config = String::from_utf8(old_config.unwrap_or_default()).context(CONFIG)?;
    let (new_config, registry_folder) = candidate(node, settings, &facts, &old_config, needs)?;
    registries::converge(node, settings, &facts, &registry_folder)?;
    if let Some(new_config) = new_config {
        // It may hold registries' passwords.
        let has_secrets = ["password", "auth =", "auth=", "token", "authorization"];
        let has_secrets = has_secrets.iter().any(|word| old_config.to_lowercase().contains(word));
        if has_secrets { config.clone().hide_diff() } else { config.clone() }.write(new_config)?;
    }
    managed_file::converge(&drop_in, old_drop_in, machine.proxy.drop_in())?;

    let timeout = settings.timeout;
    let start = || {
        // On a new node, somebody may have fixed the config and not restarted it.
        let restarts = node.is_owed(RESTART)? || !facts.has("joined") && serves(&facts).is_err();
        if restarts {
            if facts.has("joined") {
                care::disrupt(node)?;
            }
            systemctl(node, ["daemon-reload"]).run()?;
            systemctl(node, ["restart", "containerd"]).timeout(timeout).settles(RESTART).run()?;
        }
        let runs = restarts || facts.is_active("containerd");
        if !runs || !facts.is_enabled("containerd") {
            systemctl(node, ["enable", "--now", "containerd"]).timeout(timeout).run()?;
        }
        if restarts || ensure_serves(&facts).is_err() {
            wait("containerd's CRI", timeout, || serves(&look()?.0))?;
        }
        Ok(())
    };
    explained(node, "containerd", start())
}

/// A plugin that failed to load never recovers, so that is an error and not a wait.
fn serves(facts: &Facts) -> Result<Look> {
    let is_cri = |row: &&str| row.split_whitespace().take(2).eq(["io.containerd.grpc.v1", "cri"]);
    match facts.all("plugin").find(is_cri).and_then(|row| row.split_whitespace().last()) {
        Some("ok") => Ok(Look::Done(())),
        _ if !facts.has("plugin") => Ok(Look::NotYet("containerd doesn't answer".into())),
        status => bail!(
            "containerd runs, but its CRI plugin is {}; fix {CONFIG} if need be, and restart it",
            if status.is_some() { "broken" } else { "disabled" }
        ),
    }
}

fn ensure_serves(facts: &Facts) -> Result<()> {
    match serves(facts)? {
        Look::Done(()) => Ok(()),
        Look::NotYet(seen) => bail!("{seen}"),
    }
}

/// The config to write, if its meaning differs from the old one's, and its folder of registries.
fn candidate(
    node: &Node,
    settings: &Containerd,
    facts: &Facts,
    old: &str,
    needs: &Needs,
) -> Result<(Option<String>, String)> {
    let program = Version::among(facts.get("containerd"));
    let program = program.context("containerd is missing, or doesn't say its version")?;
    let is_pause = |image: &&str| image.rsplit('/').next().is_some_and(|name| name.starts_with("pause:"));
    let lister = needs.list_images.first().map_or("", String::as_str);
    let missing = format!("{lister} is missing or names no pause image; run the stage `kubernetes` first");
    let mut config = Config::parse(old).context(CONFIG)?;
    let listed = facts.all("image").find(is_pause).context(missing)?;
    let repository = match needs.image_repository {
        Some(repository) => Some(repository.to_owned()),
        None if facts.has("joined") => config.pause_repository().map(String::from),
        None => (needs.live_image_repository)()?,
    };
    let pause = match (repository, listed.rsplit_once('/')) {
        (Some(repository), Some((_, name))) => format!("{repository}/{name}"),
        _ => listed.to_owned(),
    };
    let wanted = Wanted {
        program,
        pause: &pause,
        systemd_cgroups: !(facts.has("joined") && facts.has("cgroupfs")),
        has_registries: !settings.registries.is_empty(),
    };

    let is_adopted = facts.has("joined") && !config.is_ours() && !settings.take_over;
    if is_adopted {
        let mut ideal = config.clone();
        if ideal.converge(&wanted).is_ok() && !ideal.changes.is_empty() {
            report::note(format!(
                "{CONFIG} was made by other means, and stays; `containerd.take_over` would set {}",
                ideal.changes.join(", ")
            ));
        }
        if wanted.has_registries {
            config.converge_registries(&wanted).context(CONFIG)?;
        }
    } else {
        config.converge(&wanted).context(CONFIG)?;
    }
    let folder = config.registry_folder();
    if config.changes.is_empty() || !validate::changes_meaning(node, old, &config, &wanted)? {
        return Ok((None, folder));
    }
    Ok((Some(config.text(!is_adopted)), folder))
}
