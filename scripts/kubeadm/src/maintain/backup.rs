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
    version::Version,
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

/// $1 is etcd's image, $2 the folder and $3 the archive's name; $4 and $5 are the image and program
/// that would restore it. backup.json comes on stdin.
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
mv "$2/draft" "$2/$3"
in_image "$4" "$work" "$work/pki" "$5" snapshot restore --help 2>&1 | grep -q bump-revision || echo cannot-restore"#;

/// The image and its program. Kubernetes' images of etcd 3.5 have no etcdutl, and from 3.6 etcdctl can't restore.
pub fn restoring_tool(etcd_image: &str, settings: &Settings) -> [String; 2] {
    let own = settings.maintain.backup.etcdutl_image.as_deref().map(prepare::in_full);
    let is_old =
        own.is_none() && Version::of_image(etcd_image).is_some_and(|it| (it.major, it.minor) < (3, 6));
    [own.unwrap_or(etcd_image.into()), if is_old { "etcdctl" } else { "etcdutl" }.into()]
}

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
    let contents = Contents {
        format: FORMAT,
        cluster: cluster.config.clone(),
        kubelet: connect::kubelet_config()?,
        etcd_image: prepare::in_full(&image),
        authority: cluster.live.authority.clone(),
    };
    let [image, program] = restoring_tool(&contents.etcd_image, settings);
    let saved = containers::change(&node, "save etcd and the cluster's keys", ARCHIVE, settings)
        .args([&contents.etcd_image, FOLDER, name, &image, &program])
        .stdin(documents::pretty(&serde_json::to_value(&contents)?))
        .run()?;
    if !saved.is_withheld() && saved.stdout_text()?.ends_with("cannot-restore") {
        report::warn(format!(
            "the snapshot is whole, but {image} has no {program} that can restore it; set `backup.etcdutl_image`"
        ));
    }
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
