//! A hosts.toml for each registry. containerd reads them at each pull, so they need no restart.

use garboard_sdk::syntax::{is_word, url_fault};
use toml_edit::Value as Toml;

use super::settings::Containerd;
use crate::prelude::*;

const ANY_OTHER: &str = "_default";

#[derive(Deserialize, JsonSchema)]
pub struct Registry {
    /// It speaks HTTP, not HTTPS.
    #[serde(default)]
    pub plain_http: bool,
    /// Accept any certificate from it.
    #[serde(default)]
    pub skip_verify: bool,
    /// A local PEM file with its certificate authority.
    pub ca: Option<String>,
    /// Tried in order, before the registry itself.
    #[serde(default)]
    pub mirrors: Vec<Mirror>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Mirror {
    /// It starts with https:// or http://.
    pub url: String,
    /// Accept any certificate from it.
    #[serde(default)]
    pub skip_verify: bool,
    /// A local PEM file with its certificate authority.
    pub ca: Option<String>,
    /// The URL's path is the API's whole root, so that no /v2 is added.
    #[serde(default)]
    pub override_path: bool,
}

impl Registry {
    pub fn problems(&self, name: &str) -> Vec<String> {
        let urls = self.mirrors.iter().map(|mirror| &mirror.url);
        let mut found: Vec<_> = urls.clone().filter_map(|url| url_fault(url, &["https", "http"])).collect();
        let mut listed: Vec<_> = urls.cloned().collect();
        listed.sort();
        if listed.windows(2).any(|pair| pair[0] == pair[1]) {
            found.push(format!("{name} lists a mirror twice"));
        }
        if name == ANY_OTHER && self.mirrors.is_empty() {
            found.push(format!("`{ANY_OTHER}` needs a mirror"));
        } else if name != ANY_OTHER && !is_word(name, "-.:") {
            found.push(format!("`{name}` is not a registry's HOST or HOST:PORT"));
        }
        found
    }

    /// Paths in `folder`, with their content; hosts.toml is the last.
    fn files(&self, name: &str, folder: &str) -> Result<Vec<(String, String)>> {
        let mut files = Vec::new();
        let mut trust = |skip_verify: bool, ca: &Option<String>| -> Result<String> {
            let mut lines = String::from(if skip_verify { "skip_verify = true\n" } else { "" });
            if let Some(ca) = ca {
                let pem = File::local(ca).read_existing_text()?;
                ensure!(pem.contains("-----BEGIN CERTIFICATE-----"), "{ca} holds no PEM certificate");
                ensure!(
                    !pem.contains("PRIVATE KEY-----"),
                    "{ca} holds a private key; give only the certificate"
                );
                let path = format!("{folder}/ca-{}.pem", files.len() + 1);
                lines += &format!("ca = {}\n", Toml::from(&path));
                files.push((path, format!("{MARK}\n{pem}")));
            }
            Ok(lines)
        };
        let host = if name == "docker.io" { "registry-1.docker.io" } else { name };
        let server = Toml::from(format!("{}://{host}", if self.plain_http { "http" } else { "https" }));
        let own_trust = trust(self.skip_verify, &self.ca)?;
        let mut text = format!("{MARK}\n");
        if name != ANY_OTHER {
            text += &format!("server = {server}\n");
        }
        text += &own_trust;
        for Mirror { url, skip_verify, ca, override_path } in &self.mirrors {
            text += &format!("\n[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\n", Toml::from(url));
            text += &trust(*skip_verify, ca)?;
            text += if *override_path { "override_path = true\n" } else { "" };
        }
        // containerd 1.6 refuses a file with no `host` table.
        if self.mirrors.is_empty() {
            text += &format!("\n[host.{server}]\n{own_trust}");
        }
        files.push((format!("{folder}/hosts.toml"), text));
        Ok(files)
    }
}

/// Also removes the files that we wrote for registries that have left the settings.
pub fn converge(node: &Node, settings: &Containerd, facts: &Facts, folder: &str) -> Result<()> {
    let mut files = Vec::new();
    for (name, registry) in &settings.registries {
        files.extend(registry.files(name, &format!("{}/{name}", folder.trim_end_matches('/')))?);
    }
    if !files.is_empty() {
        write_all(files.iter().map(|(path, content)| (node.file(path).sudo(), content)))?;
    }
    let mut stale = facts.all("ours").filter(|ours| files.iter().all(|(path, _)| path != ours));
    stale.try_for_each(|path| node.file(path).sudo().remove().map(drop))
}
