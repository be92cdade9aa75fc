//! The package, from a signed apt repository, and its daemon.

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    survey::Survey,
    units::{explained, systemctl},
};

const UPSTREAM: &str = "https://pkgs.tailscale.com/stable/{os}";
const SOURCE: &str = "/etc/apt/sources.list.d/garboard-tailscale.sources";

/// A public key, with the ending by which apt knows its format.
pub struct Keyring {
    ending: &'static str,
    content: Vec<u8>,
}

impl Keyring {
    fn parse(content: Vec<u8>, origin: &str) -> Result<Self> {
        // The tags of a public-key packet, in the old and the new format.
        if let [0x98..=0x9a | 0xc6, ..] = content[..] {
            return Ok(Self { ending: "gpg", content });
        }
        let text = String::from_utf8_lossy(&content).replace("\r\n", "\n");
        let start = text.find("-----BEGIN PGP PUBLIC KEY BLOCK-----");
        let start = start.with_context(|| format!("{origin} is not an OpenPGP public key"))?;
        Ok(Self { ending: "asc", content: text[start..].into() })
    }
}

pub fn local_key(settings: &Settings) -> Result<Option<Keyring>> {
    let Some(path) = &settings.repository.key_file else { return Ok(None) };
    let content = File::local(path).read()?.with_context(|| format!("{path} does not exist"))?;
    Keyring::parse(content, path).map(Some)
}

pub fn missing(survey: &Survey, settings: &Settings) -> Vec<&'static str> {
    let has_rules =
        settings.pod_egress.as_ref().is_some_and(|egress| egress.enabled) || settings.open_ports().is_some();
    let wanted =
        [("tailscale", !survey.is_installed()), ("iptables", has_rules && !survey.says("has iptables"))];
    wanted.into_iter().filter_map(|(name, is_missing)| is_missing.then_some(name)).collect()
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    let packages = missing(&survey, settings);
    if !packages.is_empty() {
        if survey.says("dpkg interrupted") || survey.says("package broken") {
            // This fails if dependencies are missing, which apt then mends.
            unattended(node, "dpkg").args(["--force-confold", "--configure", "--pending"]).output()?;
        }
        if !survey.is_installed() {
            add_repository(node, settings, &survey)?;
        }
        install(node, &packages)?;
    }
    if !(survey.says("daemon active") && survey.says("daemon enabled")) {
        explained(node, "tailscaled", systemctl(node, ["enable", "--now", "tailscaled"]).run())?;
    }
    Ok(())
}

fn unattended(node: &Node, program: &str) -> Command {
    // Ubuntu's needrestart would otherwise restart services after each install.
    node.change([program]).sudo().env("DEBIAN_FRONTEND", "noninteractive").env("NEEDRESTART_SUSPEND", "1")
}

fn install(node: &Node, packages: &[&str]) -> Result<()> {
    unattended(node, "apt-get").args(["update", "--quiet"]).run()?;
    let options = ["--yes", "--quiet", "--no-install-recommends", "--no-remove"];
    let dpkg = ["-oDPkg::Lock::Timeout=300", "-oDpkg::Options::=--force-confold"];
    unattended(node, "apt-get").arg("install").args(options).args(dpkg).args(packages).run().map(drop)
}

fn add_repository(node: &Node, settings: &Settings, survey: &Survey) -> Result<()> {
    let (repository, (os, codename)) = (&settings.repository, survey.release()?);
    let url = repository.url.as_deref().unwrap_or(UPSTREAM).trim_end_matches('/').replace("{os}", os);
    let source = node.file(SOURCE).sudo().mode(0o644);
    // apt refuses to work at all if one repository is listed with two keyrings.
    if is_listed_elsewhere(node, &url)? {
        return source.remove().map(drop);
    }
    let key_url = repository
        .key_url
        .as_ref()
        .map_or(format!("{url}/{codename}.noarmor.gpg"), |url| url.replace("{os}", os));
    let mut key = local_key(settings)?;
    let uses_tls = url.starts_with("https:") || key_url.starts_with("https:");
    let tools = [("curl", key.is_none()), ("ca-certificates", uses_tls)];
    let tools =
        tools.into_iter().filter(|(name, is_needed)| *is_needed && !survey.says(&format!("has {name}")));
    let tools: Vec<_> = tools.map(|(name, _)| name).collect();
    if !tools.is_empty() {
        install(node, &tools)?;
    }
    if key.is_none() && run::is_plan() && !tools.is_empty() {
        report::note(format!("the repository's key comes from {key_url}"));
    } else if key.is_none() {
        let curl = node.observe(["curl", "--fail", "--silent", "--show-error", "--location", "--globoff"]);
        let content = curl.arg(&key_url).timeout(settings.timeout).bytes();
        key = Some(Keyring::parse(content.with_context(|| format!("fetch {key_url}"))?, &key_url)?);
    }
    let keyring =
        format!("/etc/apt/keyrings/garboard-tailscale.{}", key.as_ref().map_or("gpg", |key| key.ending));
    if let Some(key) = key {
        node.file(&keyring).sudo().mode(0o644).write(key.content)?;
    }
    let fields =
        format!("Types: deb\nURIs: {url}\nSuites: {codename}\nComponents: main\nSigned-By: {keyring}\n");
    source.write(format!("# Written by Garboard.\n{fields}")).map(drop)
}

/// apt is asked, since a source may be commented out or disabled.
fn is_listed_elsewhere(node: &Node, url: &str) -> Result<bool> {
    let ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(SOURCESENTRY)"];
    let sources = node.observe(ask).sudo().text()?;
    let mut sources = sources.lines().filter_map(|line| line.split_once(' '));
    Ok(sources
        .any(|(uri, file)| uri.trim_end_matches('/') == url && !file.contains("garboard-tailscale.sources")))
}
