//! The settings of drains, backups and the smaller actions.

use std::num::NonZeroUsize;

use garboard_sdk::{
    prelude::*,
    syntax::{is_word, url_fault},
};

use crate::settings::Problem;

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// How nodes are emptied for an upgrade, a restart, a reboot or a removal.
    #[serde(default)]
    pub drain: Drain,
    /// For `backup` and `restore`, and the snapshot before an upgrade.
    #[serde(default)]
    pub backup: Backup,
    /// For `bundle`.
    #[serde(default)]
    pub download: Download,
    /// For `join-command`.
    #[serde(default)]
    pub join_command: JoinCommand,
    /// `status` warns of a certificate that ends within this time.
    #[serde(default = "a_month")]
    pub certificate_warning: TimeSpan,
}

fn a_month() -> TimeSpan {
    mins(30 * 24 * 60).into()
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Drain {
    /// How long disruption budgets and the pods' ends are waited for [10m].
    pub timeout: TimeSpan,
    /// Pods with emptyDir volumes go too, and lose what is in them.
    pub delete_local_data: bool,
    /// Pods that no controller would make again go too.
    pub delete_unmanaged: bool,
    /// The most nodes at once, within the disruption limits [those limits for an upgrade; else 1].
    pub nodes_at_once: Option<NonZeroUsize>,
}

impl Default for Drain {
    fn default() -> Self {
        Self {
            timeout: mins(10).into(),
            delete_local_data: false,
            delete_unmanaged: false,
            nodes_at_once: None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backup {
    /// The public keys, of age or SSH, that backups are encrypted to.
    pub recipients: Vec<String>,
    /// The private key that opens them.
    pub identity: Option<Secret>,
    /// Where they are kept on this machine [backups].
    pub folder: String,
    /// The one that `restore` takes [this cluster's newest in the folder].
    pub file: Option<String>,
    /// Whether an upgrade begins with a snapshot [true].
    pub before_upgrade: bool,
    /// An image on the control planes whose etcdutl restores snapshots [the tool in etcd's own image].
    pub etcdutl_image: Option<String>,
}

impl Default for Backup {
    fn default() -> Self {
        Self {
            recipients: Vec::new(),
            identity: None,
            folder: "backups".into(),
            file: None,
            before_upgrade: true,
            etcdutl_image: None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Download {
    /// `amd64`, `arm64` or both [amd64].
    pub architectures: Vec<String>,
    /// Where the programs are, each with a .sha256 beside it [https://dl.k8s.io/release/v{version}/bin/linux/{arch}].
    pub programs_url: String,
    /// A kubeadm of `version` that runs on this machine, to list the images [kubeadm].
    pub kubeadm: String,
    /// Kubernetes' images, in place of that list.
    pub images: Option<Vec<String>>,
    /// More images, such as the network's.
    pub extra_images: Vec<String>,
}

impl Default for Download {
    fn default() -> Self {
        Self {
            architectures: vec!["amd64".into()],
            programs_url: "https://dl.k8s.io/release/v{version}/bin/linux/{arch}".into(),
            kubeadm: "kubeadm".into(),
            images: None,
            extra_images: Vec::new(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct JoinCommand {
    /// The file on this machine that gets it [join-command].
    pub path: String,
    /// How long its token lasts, up to a day [2h].
    pub lifetime: TimeSpan,
}

impl Default for JoinCommand {
    fn default() -> Self {
        Self { path: "join-command".into(), lifetime: mins(120).into() }
    }
}

pub fn problems(settings: &crate::Settings) -> Vec<Problem> {
    let Settings { backup, download, join_command, .. } = &settings.maintain;
    let mut found = Vec::new();
    let mut add = |at: &str, text: String| {
        found.push(Problem { at: format!("/{}", at.replace('.', "/")), text: format!("{at}: {text}") });
    };
    // One that is wrong isn't quoted, since it may be the private key.
    if backup.recipients.iter().any(|key| !["age1", "ssh-"].iter().any(|start| key.trim().starts_with(start)))
    {
        add("backup.recipients", "each must be a public key, which starts with age1 or ssh-".into());
    }
    for name in download.architectures.iter().filter(|name| !["amd64", "arm64"].contains(&name.as_str())) {
        add("download.architectures", format!("`{name}` is neither amd64 nor arm64"));
    }
    if let Some(text) = url_fault(&download.programs_url, &["https", "http"]) {
        add("download.programs_url", text);
    }
    for (at, images) in [
        ("download.images", download.images.as_deref()),
        ("download.extra_images", Some(&download.extra_images)),
    ] {
        let is_tagged = |image: &str| image.rsplit('/').next().is_some_and(|last| last.contains(':'));
        for image in
            images.into_iter().flatten().filter(|image| !is_word(image, "-._/:") || !is_tagged(image))
        {
            add(at, format!("`{image}` is not an image with a tag, such as quay.io/cilium/cilium:v1.18.6"));
        }
    }
    if join_command.lifetime.0 > mins(24 * 60) {
        add("join_command.lifetime", "a token lasts at most a day".into());
    }
    found
}
