//! The action `backup`: a snapshot of etcd with the cluster's keys, encrypted by age.

use std::collections::BTreeSet;

use garboard_cluster::{
    bundle::images,
    etcd::{ClientFiles, snapshot},
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::{
        connect::{self, Cluster},
        hand_edits, named_files, stacked_etcd,
        traces::Traces,
    },
    settings::kubeadm::{Component, Fields},
};

pub const FORMAT: u32 = 2;
pub const FOLDER: &str = "/var/lib/garboard-backups";

/// backup.json, which stands in the archive beside snapshot.db, pki/, manifests/ and files/.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub format: u32,
    /// The ClusterConfiguration, with each `extraArgs` as a map from a name to its values.
    pub cluster: Json,
    pub kubelet: Json,
    pub etcd_image: String,
    /// The digest of the CA's certificate.
    pub authority: Option<String>,
    /// What the manifests had beyond `cluster`, as fields of the same form. Format 1 lacks this and what follows.
    #[serde(default)]
    pub edits: Fields,
    /// The paths in files/.
    #[serde(default)]
    pub files: BTreeSet<String>,
    /// The one of them that decrypts the Secrets.
    pub encryption_config: Option<String>,
}

pub fn check(settings: &Settings) -> Result<()> {
    refuse_external_etcd(settings)?;
    settings.backup.require_recipients()
}

pub fn refuse_external_etcd(settings: &Settings) -> Result<()> {
    match settings.external_etcd {
        Some(_) => Err(Error::in_settings(
            "/external_etcd",
            "an external etcd is saved and restored by its own tools",
        )),
        None => Ok(()),
    }
}

pub fn run(settings: &Settings) -> Result<()> {
    settings.backup.try_recipients()?;
    let archive = archive(&connect::cluster(settings)?, "outgoing.tar", settings)?;
    let brought = settings.backup.download(&archive, &settings.cluster_name());
    if !run::is_plan() && !brought.as_ref().is_err_and(|error| error.code == Code::Stopped) {
        archive.remove()?;
    }
    brought
}

/// Makes one on a control plane, where only root can read it.
pub fn archive(cluster: &Cluster, name: &str, settings: &Settings) -> Result<File> {
    let node = cluster.live.node()?;
    let traces = Traces::of(&node)?;
    let image =
        traces.image(Component::Etcd)?.with_context(|| format!("{} runs no etcd of kubeadm's", node.name))?;
    let contents = Contents {
        format: FORMAT,
        cluster: cluster.config.clone(),
        kubelet: connect::kubelet_config()?,
        etcd_image: images::in_full(&image),
        authority: cluster.live.authority.clone(),
        edits: serde_json::from_value(hand_edits::of(&node, &traces, &cluster.config, settings)?)?,
        files: named_files::on(&node, &traces, &cluster.config)?,
        encryption_config: named_files::encryption_config(&traces)?,
    };
    let [image, program] = settings.backup.restoring_tool(&contents.etcd_image);
    // etcd's image sees only the copy of the keys.
    let work = format!("{FOLDER}/work");
    let ClientFiles { ca, certificate, key } = stacked_etcd::CLIENT;
    let [ca, certificate, key] = &[ca, certificate, key].map(|path| path.replace("/etc/kubernetes", &work));
    let files = ClientFiles { ca, certificate, key };
    let saved =
        static_pod::change(&node, "save etcd and the cluster's keys", sh!("backup.sh"), settings.socket())
            .args([&contents.etcd_image, FOLDER, name, &image, &program, "/etc/kubernetes"])
            .env("FILES", Vec::from_iter(contents.files.iter().cloned()).join("\n"))
            .args(snapshot::save_command("https://127.0.0.1:2379", &files, &format!("{work}/snapshot.db")))
            .stdin(documents::pretty(&serde_json::to_value(&contents)?))
            .run()?;
    let said = if saved.is_withheld() { String::new() } else { saved.stdout_text()? };
    if said.ends_with("lacks-image") && settings.bundle.is_some() {
        report::warn(format!(
            "a restore needs {image}; `garboard run bundle` adds it, and `apply` imports it"
        ));
    } else if said.ends_with("cannot-restore") {
        report::warn(format!(
            "the snapshot is whole, but {image} has no {program} that can restore it; set `backup.etcdutl_image`"
        ));
    }
    Ok(node.file(format!("{FOLDER}/{name}")).sudo())
}
