//! The stage `secrets`: Talos's bundle of certificate authorities and tokens, made once.

use garboard_cluster::version::Version;
use garboard_sdk::prelude::*;

use crate::{
    Settings,
    settings::with_v,
    talosctl::{self, Found},
};

/// talhelper's names for it.
const NAMES: [&str; 4] = ["talsecret.sops.yaml", "talsecret.sops.yml", "talsecret.yaml", "talsecret.yml"];

pub fn run(settings: &Settings) -> Result<()> {
    if existing(settings)?.is_empty() {
        return make(settings);
    }
    for name in existing(settings)?.into_iter().filter(|name| !is_sops(name)) {
        let file = settings.file(name).mode(0o600);
        if let Some(content) = file.read_secret()? {
            file.write(content)?;
        }
    }
    Ok(())
}

/// An older talosctl takes `-` for a file's name, and leaves the secrets in it.
pub fn check_talosctl() -> Result<()> {
    let printed = process::observe(["talosctl", "version", "--client"]).text()?;
    let version = Version::among(&printed).context("`talosctl version --client` names no version")?;
    ensure!(
        (version.major, version.minor) >= (1, 12),
        Code::Invalid,
        "talosctl is {version}, and making the Talos secrets takes 1.12 or later; install a newer one"
    );
    Ok(())
}

fn make(settings: &Settings) -> Result<()> {
    check_talosctl()?;
    let nodes = inventory::nodes("all")?;
    talosctl::patiently(settings, "every node to be in maintenance mode").until(|| {
        let unknown = refuse_configured(settings, &nodes)?;
        Ok(Look::when(unknown.is_empty(), unknown.join("; ")))
    })?;
    let generate = ["talosctl", "gen", "secrets", "--output-file", "-", "--talos-version"];
    let bundle = process::observe(generate).arg(with_v(&settings.image.version)).secret()?;
    bundle.pointer("/certs/os/key").context("`talosctl gen secrets` printed no secrets")?;
    // One atomic write, before any node can have seen them.
    match &settings.sops.recipient {
        Some(recipient) => {
            let encrypted = encrypt(settings, recipient, bundle.into())?;
            settings.file("talsecret.sops.yaml").mode(0o600).hide_diff().write(encrypted)
        }
        None => settings.file("talsecret.yaml").mode(0o600).write(bundle),
    }
    .map(drop)
}

/// Returns what was seen of the nodes that gave no clear answer.
fn refuse_configured(settings: &Settings, nodes: &[Node]) -> Result<Vec<String>> {
    let (mut configured, mut unknown) = (Vec::new(), Vec::new());
    for (node, found) in nodes.iter().zip(talosctl::find_as_stranger(nodes)?) {
        match found {
            Found::Maintenance => {}
            Found::NotUp(why) => unknown.push(format!("{}: {why}", node.name)),
            Found::Locked | Found::Configured { .. } => configured.push(node.name.as_str()),
        }
    }
    ensure!(
        configured.is_empty(),
        Code::Invalid,
        "{} has no Talos secrets, but these nodes are configured: {}. New secrets would lock you out; put \
         talsecret.sops.yaml or talsecret.yaml back, or start over with the action `rebuild`",
        settings.directory,
        configured.join(", ")
    );
    Ok(unknown)
}

pub fn check_not_lost(settings: &Settings) -> Result<()> {
    if existing(settings)?.is_empty() {
        refuse_configured(settings, &inventory::nodes("all")?)?;
    }
    Ok(())
}

/// Every copy can be read and holds the same authority; or, with none yet, a new one could be read.
pub fn check_key(settings: &Settings) -> Result<()> {
    let mut first: Option<(&str, Secret)> = None;
    for name in existing(settings)? {
        let file = settings.file(name);
        let content = file.read_secret()?.with_context(|| format!("{} has gone", file.path()))?;
        let is_encrypted = is_sops(name) || content.pointer("/sops").is_ok();
        let plain = if is_encrypted { decrypt(settings, content.into()) } else { Ok(content) };
        let key = plain.and_then(|plain| plain.pointer("/certs/os/key"));
        let key = key.with_context(|| format!("read the Talos secrets in {}", file.path()))?;
        let (other, known) = first.get_or_insert((name, key.clone()));
        ensure!(
            key.equals(known)?,
            "{} and {other} are different secrets; move the wrong one away",
            file.path()
        );
    }
    if let (None, Some(recipient)) = (first, &settings.sops.recipient) {
        encrypt(settings, recipient, "trial: text\n".into())?;
    }
    Ok(())
}

/// Fails unless the result can be decrypted here.
fn encrypt(settings: &Settings, recipient: &str, plain: Value) -> Result<String> {
    // Without a config, no rule of a .sops.yaml above can leave a part in the clear.
    let encrypted = sops(settings, "encrypt").args(["--age", recipient]).stdin(plain).text()? + "\n";
    decrypt(settings, (&encrypted).into()).with_context(|| format!("find the age key of {recipient}"))?;
    Ok(encrypted)
}

fn decrypt(settings: &Settings, encrypted: Value) -> Result<Secret> {
    sops(settings, "decrypt").stdin(encrypted).secret()
}

fn sops(settings: &Settings, verb: &str) -> Command {
    let command =
        process::observe(["sops", "--config", "/dev/null", verb, "--filename-override", "talsecret.yaml"]);
    with_key(command, settings)
}

pub fn with_key(command: Command, settings: &Settings) -> Command {
    settings.sops.key.iter().fold(command, |command, key| command.env("SOPS_AGE_KEY", key))
}

/// The copies' names in `directory`, the encrypted first.
pub fn existing(settings: &Settings) -> Result<Vec<&'static str>> {
    let entries = File::local(&settings.directory).entries()?.unwrap_or_default();
    Ok(NAMES.into_iter().filter(|name| entries.iter().any(|entry| entry == name)).collect())
}

pub fn is_encrypted(settings: &Settings) -> Result<bool> {
    Ok(existing(settings)?.into_iter().any(is_sops))
}

fn is_sops(name: &str) -> bool {
    name.contains(".sops.")
}
