//! The settings of the actions `bundle` and `join-command`.

use garboard_cluster::prelude::*;
use garboard_sdk::syntax::{is_word, url_fault};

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

pub fn check(download: &Download, join_command: &JoinCommand, problems: &mut Problems) {
    let mut add = |key, text: String| problems.under(key, text);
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
            add(at, format!("`{image}` is not an image with a tag, such as quay.io/cilium/cilium:v1.20.1"));
        }
    }
    if join_command.lifetime.0 > mins(24 * 60) {
        add("join_command.lifetime", "a token lasts at most a day".into());
    }
}
