//! The stage `containerd`: installed, configured, and serving the CRI.

pub mod config;
mod install;
mod registries;
mod validate;

use garboard_sdk::{
    prelude::*,
    systemd::{explained, systemctl},
};

use self::config::{Config, Wanted};
pub use self::registries::Registry;
use super::{MARK, RuntimeSource, converge, proxy, script, units};
use crate::{Settings, facts::Facts, version::Version};

const CONFIG: &str = "/etc/containerd/config.toml";
const RESTART: &str = "restart-containerd";

pub fn socket(settings: &Settings) -> &str {
    settings.cri_socket.trim_start_matches("unix://")
}

pub fn containerd(node: &Node, settings: &Settings) -> Result<()> {
    let config = node.file(CONFIG).sudo().owes(RESTART);
    let drop_in =
        node.file("/etc/systemd/system/containerd.service.d/garboard-proxy.conf").sudo().owes(RESTART);
    let look = || {
        let command =
            Facts::command(node, "look at containerd", script!("look.sh")).args([socket(settings), MARK]);
        let command = command.arg(format!("--kubernetes-version={}", settings.version));
        let command =
            command.args(settings.image_repository.iter().map(|name| format!("--image-repository={name}")));
        Facts::with_files(command, [&config, &drop_in])
    };
    let (mut facts, [mut old_config, old_drop_in]) = look()?;
    if settings.prepare.containerd.source == Some(RuntimeSource::Existing) {
        let serves = ensure_serves(&facts).context("`containerd.source` is `existing`");
        return explained(node, "containerd", serves);
    }

    if let Some(installed) = install::install(node, settings, &facts)? {
        if installed.is_withheld() {
            converge(&drop_in, old_drop_in, proxy::drop_in(settings)?)?;
            registries::converge(node, settings, &facts, config::REGISTRY_FOLDER)?;
            bail!(Code::Withheld, "{CONFIG} is known once containerd is installed");
        }
        (facts, [old_config, _]) = look()?;
    }
    let old_config = String::from_utf8(old_config.unwrap_or_default()).context(CONFIG)?;
    let (new_config, registry_folder) = candidate(node, settings, &facts, &old_config)?;
    registries::converge(node, settings, &facts, &registry_folder)?;
    if let Some(new_config) = new_config {
        // It may hold registries' passwords.
        let has_secrets = ["password", "auth =", "auth=", "token", "authorization"];
        let has_secrets = has_secrets.iter().any(|word| old_config.to_lowercase().contains(word));
        if has_secrets { config.clone().hide_diff() } else { config.clone() }.write(new_config)?;
    }
    converge(&drop_in, old_drop_in, proxy::drop_in(settings)?)?;

    let timeout = settings.prepare.containerd.timeout;
    let start = || {
        // On a new node, somebody may have mended the config and not restarted it.
        let restarts = node.is_owed(RESTART)? || !facts.has("joined") && serves(&facts).is_err();
        if restarts {
            if facts.has("joined") {
                care::disrupt(node)?;
            }
            systemctl(node, ["daemon-reload"]).run()?;
            systemctl(node, ["restart", "containerd"]).timeout(timeout).settles(RESTART).run()?;
        }
        let runs = restarts || units::is_active(&facts, "containerd");
        if !runs || !units::is_enabled(&facts, "containerd") {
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
            "containerd runs, but its CRI plugin is {}; mend {CONFIG} if need be, and restart it",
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
fn candidate(node: &Node, settings: &Settings, facts: &Facts, old: &str) -> Result<(Option<String>, String)> {
    // Debian's build calls itself 1.7.24~ds1.
    let mut words = facts.get("containerd").split([' ', '~']);
    let program =
        words.find_map(Version::parse).context("containerd is missing, or doesn't say its version")?;
    ensure!(
        (program.major, program.minor) >= (1, 6),
        "containerd {program} is too old; Kubernetes needs 1.6 or later"
    );
    let pause = facts
        .all("image")
        .find(|image| image.rsplit('/').next().is_some_and(|name| name.starts_with("pause:")));
    let wanted = Wanted {
        program,
        pause: pause
            .context("kubeadm is missing or names no pause image; run the stage `kubernetes` first")?,
        systemd_cgroups: !(facts.has("joined") && facts.has("cgroupfs")),
        has_registries: !settings.prepare.containerd.registries.is_empty(),
    };

    let mut config = Config::parse(old).context(CONFIG)?;
    let is_adopted = facts.has("joined") && !config.is_ours() && !settings.prepare.containerd.take_over;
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
