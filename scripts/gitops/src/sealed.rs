//! The encrypted files of the Flux repository.

use std::collections::{BTreeMap, BTreeSet};

use garboard_sdk::prelude::*;

use crate::{
    draft::is_below,
    operational,
    settings::{KubernetesSecret, Settings, Webhook},
    sops,
};

pub enum Sealed<'a> {
    Secret(&'a KubernetesSecret),
    WebhookToken(&'a Webhook),
    Operational,
}

/// By path.
pub fn files<'a>(settings: &'a Settings, root: &str) -> Result<BTreeMap<String, Sealed<'a>>> {
    let usual = |namespace, name| format!("{root}/secrets/{namespace}.{name}.sops.yaml");
    let mut listed = Vec::new();
    for secret in &settings.secrets {
        let path = secret.file.clone().unwrap_or_else(|| usual(&secret.namespace, &secret.name));
        listed.push((path, Sealed::Secret(secret)));
    }
    if let Some(hook) = &settings.webhook {
        listed.push((usual(&hook.namespace, &hook.secret), Sealed::WebhookToken(hook)));
    }
    if operational::are_set(settings) {
        let path = &settings.operational_file;
        ensure!(!is_below(path, root), "`operational_file` is no manifest; move it out of {root}");
        listed.push((path.clone(), Sealed::Operational));
    }
    let mut files = BTreeMap::new();
    for (path, file) in listed {
        ensure!(files.insert(path.clone(), file).is_none(), "two secrets would be written to {path}");
    }
    Ok(files)
}

/// The namespaces of the Secrets that Flux's root applies.
pub fn namespaces_in_root(settings: &Settings) -> Result<BTreeSet<&String>> {
    let root = settings.root()?;
    let in_root = files(settings, &root)?.into_iter().filter(|(path, _)| is_below(path, &root));
    let namespaces = in_root.filter_map(|(_, file)| match file {
        Sealed::Secret(secret) => Some(&secret.namespace),
        Sealed::WebhookToken(hook) => Some(&hook.namespace),
        Sealed::Operational => None,
    });
    Ok(namespaces.collect())
}

fn manifest(namespace: &str, name: &str, kind: &str, data: Json) -> Json {
    let metadata = json!({ "name": name, "namespace": namespace });
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": data })
}

impl Sealed<'_> {
    /// The document, and which of its keys are encrypted.
    fn document(&self, settings: &Settings, old: Option<&Secret>) -> Result<(Json, &'static str)> {
        Ok(match self {
            Self::Secret(it) => (manifest(&it.namespace, &it.name, &it.kind, json!(it.data)), sops::DATA),
            Self::WebhookToken(hook) => {
                let token =
                    old.map_or_else(|| secrets::random_hex(32), |old| old.pointer("/stringData/token"))?;
                let data = json!({ "token": token, "authorization": join!("Bearer ", &token)? });
                (manifest(&hook.namespace, &hook.secret, "Opaque", data), sops::DATA)
            }
            Self::Operational => (json!(operational::entries(settings)?), sops::WHOLE),
        })
    }

    /// What the file should hold: its old bytes, if they say the same to the same recipients.
    pub fn content(&self, settings: &Settings, old: Option<&Vec<u8>>, is_ours: bool) -> Result<Vec<u8>> {
        let age = &settings.age;
        let open = |old: &Vec<u8>| {
            let is_encrypted = json::from_yaml(old).is_ok_and(|document| document["sops"].is_object());
            ensure!(is_encrypted, "it is left from before, in the clear; remove it, and change its secrets");
            sops::decrypt(age, old).context("`age.key` must decrypt it; add the old key to that secret")
        };
        let before = old.map(open).transpose()?;
        let (document, keys) = self.document(settings, before.as_ref())?;
        let new = sops::encrypt(age, keys, secrets::fill_json(&document)?)?;
        let (Some(old), Some(before)) = (old, before) else { return Ok(new) };
        let is_same = sops::same(&before, &sops::decrypt(age, &new)?)?;
        ensure!(is_same || is_ours, "it holds other secrets, and Garboard didn't write it; move it away");
        Ok(if is_same && sops::is_addressed_to(age, old)? { old.clone() } else { new })
    }
}
