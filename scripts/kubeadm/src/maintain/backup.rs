//! The action `backup`: a snapshot of etcd with the cluster's keys, encrypted by age.

use std::time::UNIX_EPOCH;

use garboard_sdk::prelude::*;

use super::containers;
use crate::{
    Settings,
    bootstrap::{
        connect::{self, Cluster},
        documents,
        settings::Component,
        traces::Traces,
    },
    prepare,
};

pub const FORMAT: u32 = 1;
pub const ENDING: &str = ".tar.age";
const FOLDER: &str = "/var/lib/garboard-backups";

/// backup.json, which stands in the archive beside snapshot.db and pki/.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    pub format: u32,
    /// The ClusterConfiguration, with each `extraArgs` as a map from a name to its values.
    pub cluster: Json,
    pub kubelet: Json,
    pub etcd_image: String,
    /// The digest of the CA's certificate.
    pub authority: Option<String>,
}

/// $1 is etcd's image, $2 the folder and $3 the archive's name. backup.json comes on stdin.
const ARCHIVE: &str = r#"umask 077
work=$2/work pki=/etc/kubernetes/pki
rm -rf "$work"
mkdir -p "$work"
trap 'rm -rf "$work" "$2/draft"' EXIT
cat >"$work/backup.json"
cp -RpL "$pki" "$work/pki"
in_image "$1" "$work" "$work/pki" etcdctl --endpoints https://127.0.0.1:2379 --dial-timeout 60s \
    --cacert "$work/pki/etcd/ca.crt" --cert "$work/pki/apiserver-etcd-client.crt" \
    --key "$work/pki/apiserver-etcd-client.key" snapshot save "$work/snapshot.db"
tar -cf "$2/draft" -C "$work" backup.json snapshot.db pki
mv "$2/draft" "$2/$3""#;

pub fn check(settings: &Settings) -> Result<()> {
    refuse_external_etcd(settings)?;
    if settings.maintain.backup.recipients.is_empty() {
        let advice = "a backup holds all of the cluster's keys: set `backup.recipients` to a public key from age-keygen";
        return Err(Error::in_settings("/backup/recipients", advice));
    }
    Ok(())
}

pub fn refuse_external_etcd(settings: &Settings) -> Result<()> {
    match settings.bootstrap.external_etcd {
        Some(_) => Err(Error::in_settings(
            "/external_etcd",
            "an external etcd is saved and restored by its own tools",
        )),
        None => Ok(()),
    }
}

pub fn run(settings: &Settings) -> Result<()> {
    // A missing program or a bad key shows before anything is made.
    encrypt(settings).stdin("").run().context("try `backup.recipients`")?;
    let archive = archive(&connect::cluster(settings)?, "outgoing.tar", settings)?;
    let brought = bring_home(&archive, settings);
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
    if let Some(path) = traces.flag(Component::KubeApiserver, "--encryption-provider-config")?
        && !path.starts_with("/etc/kubernetes/pki/")
    {
        report::warn(format!("the snapshot's Secrets can be read only with {path}; keep a copy of that too"));
    }
    let kubelet = connect::config_map("kubelet-config").get()?.unwrap_or_default();
    let contents = Contents {
        format: FORMAT,
        cluster: cluster.config.clone(),
        kubelet: documents::parse(kubelet["data"]["kubelet"].as_str().unwrap_or("{}"))?,
        etcd_image: prepare::in_full(&image),
        authority: cluster.live.authority.clone(),
    };
    containers::change(&node, "save etcd and the cluster's keys", ARCHIVE, settings)
        .args([&contents.etcd_image, FOLDER, name])
        .stdin(documents::pretty(&serde_json::to_value(&contents)?))
        .run()?;
    Ok(node.file(format!("{FOLDER}/{name}")).sudo())
}

fn encrypt(settings: &Settings) -> Command {
    let recipients = settings.maintain.backup.recipients.iter().flat_map(|key| ["--recipient", key.trim()]);
    process::observe(["age", "--encrypt"]).args(recipients)
}

/// What the names of this cluster's backups start with. A time follows, so that they sort by age.
pub fn prefix(settings: &Settings) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-.".contains(letter);
    format!("{}_", settings.cluster_name().replace(|letter| !is_plain(letter), "-"))
}

pub fn bring_home(archive: &File, settings: &Settings) -> Result<()> {
    let now =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + UNIX_EPOCH.elapsed()?).to_string().replace(':', "");
    let path = format!(
        "{}/{}{now}{ENDING}",
        settings.maintain.backup.folder.trim_end_matches('/'),
        prefix(settings)
    );
    if run::is_plan() {
        report::note(format!("it is then encrypted to {path}"));
        return Ok(());
    }
    archive.download_through(&path, &encrypt(settings))?;
    report::note(format!("the backup is {path}"));
    Ok(())
}
