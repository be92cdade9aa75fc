//! The stage `containerd`: installed, configured, and serving the CRI.

pub mod config;
mod install;
pub mod registries;
pub mod settings;
mod validate;

use garboard_sdk::systemd::{explained, systemctl};

use self::{
    config::{Config, Wanted},
    settings::Containerd,
};

use super::Machine;
use crate::prelude::*;

pub const CONFIG: &str = "/etc/containerd/config.toml";
const RESTART: &str = "restart-containerd";

/// `list_images` is a command on the node that prints Kubernetes' images, the pause image among them.
pub fn run(machine: &Machine, settings: &Containerd, socket: &str, list_images: &[String]) -> Result<()> {
    let node = machine.node;
    let config = node.file(CONFIG).sudo().owes(RESTART);
    let drop_in =
        node.file("/etc/systemd/system/containerd.service.d/garboard-proxy.conf").sudo().owes(RESTART);
    let look = || {
        let command = machine.look("look at containerd", include_str!("look.sh")).args([socket, MARK]);
        Facts::with_files(command.args(list_images), [&config, &drop_in])
    };
    let (mut facts, [mut old_config, old_drop_in]) = look()?;
    if settings.is_existing() {
        let serves = ensure_serves(&facts).context("`containerd.source` is `existing`");
        return explained(node, "containerd", serves);
    }

    if let Some(installed) = install::install(machine, settings.source, &facts)? {
        if installed.is_withheld() {
            managed_file::converge(&drop_in, old_drop_in, machine.proxy.drop_in())?;
            registries::converge(node, settings, &facts, config::REGISTRY_FOLDER)?;
            bail!(Code::Withheld, "{CONFIG} is known once containerd is installed");
        }
        (facts, [old_config, _]) = look()?;
    }
    let old_config = String::from_utf8(old_config.unwrap_or_default()).context(CONFIG)?;
    let (new_config, registry_folder) = candidate(node, settings, &facts, &old_config, list_images)?;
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
    list_images: &[String],
) -> Result<(Option<String>, String)> {
    // Debian's build calls itself 1.7.24~ds1.
    let mut words = facts.get("containerd").split([' ', '~']);
    let program =
        words.find_map(Version::parse).context("containerd is missing, or doesn't say its version")?;
    ensure!(
        (program.major, program.minor) >= (1, 6),
        "containerd {program} is too old; Kubernetes needs 1.6 or later"
    );
    let is_pause = |image: &&str| image.rsplit('/').next().is_some_and(|name| name.starts_with("pause:"));
    let lister = list_images.first().map_or("", String::as_str);
    let missing = format!("{lister} is missing or names no pause image; run the stage `kubernetes` first");
    let wanted = Wanted {
        program,
        pause: facts.all("image").find(is_pause).context(missing)?,
        systemd_cgroups: !(facts.has("joined") && facts.has("cgroupfs")),
        has_registries: !settings.registries.is_empty(),
    };

    let mut config = Config::parse(old).context(CONFIG)?;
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
