//! Backups on the operator's machine, encrypted by age.

use std::time::{Duration, UNIX_EPOCH};

use crate::{bundle::images, prelude::*};

const ENDING: &str = ".tar.age";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backup {
    /// The public keys, of age or SSH, that backups are encrypted to.
    pub recipients: Vec<String>,
    /// The private key that opens them.
    pub identity: Option<Secret>,
    /// Where they are kept on this machine [backups].
    pub folder: String,
    /// The one that `restore` takes, or `before-upgrade` for the snapshot that a control plane keeps [this
    /// cluster's newest in the folder].
    pub file: Option<String>,
    /// Whether an upgrade begins with a snapshot [true].
    pub before_upgrade: bool,
    /// An image whose etcdutl restores snapshots [the tool in etcd's own image].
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

impl Backup {
    /// A key that is wrong isn't quoted, since it may be the private one.
    pub fn check(&self, problems: &mut Problems) {
        if self
            .recipients
            .iter()
            .any(|key| !["age1", "ssh-"].iter().any(|start| key.trim().starts_with(start)))
        {
            problems.under("backup.recipients", "each must be a public key, which starts with age1 or ssh-");
        }
    }

    pub fn require_recipients(&self) -> Result<()> {
        let advice = "a backup holds all of the cluster's keys: set `backup.recipients` to a public key from age-keygen";
        self.recipients.first().map(drop).ok_or(Error::in_settings("/backup/recipients", advice))
    }

    pub fn identity(&self) -> Result<&Secret> {
        let advice = "set `backup.identity` to the secret that opens the backup";
        self.identity.as_ref().ok_or(Error::in_settings("/backup/identity", advice))
    }

    /// Shows a missing program or a bad key before anything is made.
    pub fn try_recipients(&self) -> Result<()> {
        self.encrypt().stdin("").run().context("try `backup.recipients`").map(drop)
    }

    fn encrypt(&self) -> Command {
        let recipients = self.recipients.iter().flat_map(|key| ["--recipient", key.trim()]);
        process::observe(["age", "--encrypt"]).args(recipients)
    }

    /// Encrypts an archive on a node to a new file in the folder.
    pub fn download(&self, archive: &File, cluster_name: &str) -> Result<()> {
        self.download_as(archive, &prefix(cluster_name), UNIX_EPOCH.elapsed()?).map(drop)
    }

    /// The same for an older archive, under a name that is never taken for the newest backup. Returns its path.
    pub fn download_apart(
        &self,
        archive: &File,
        cluster_name: &str,
        kind: &str,
        time: u64,
    ) -> Result<String> {
        self.download_as(archive, &prefix(&format!("{cluster_name}.{kind}")), secs(time))
    }

    fn download_as(&self, archive: &File, prefix: &str, since_epoch: Duration) -> Result<String> {
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + since_epoch).to_string();
        let path = self.path(&format!("{prefix}{}{ENDING}", time.replace(':', "")));
        if run::is_plan() {
            report::note(format!("it is then encrypted to {path}"));
        } else {
            archive.download_through(&path, &self.encrypt())?;
            report::note(format!("the backup is {path}"));
        }
        Ok(path)
    }

    /// The path of the one to restore.
    pub fn chosen(&self, cluster_name: &str) -> Result<String> {
        self.file.clone().map_or_else(|| self.newest(&prefix(cluster_name)), Ok)
    }

    /// Decrypts a backup to a node. age reads the whole file first, and so refuses a wrong key and any damage.
    pub fn upload(&self, path: &str, archive: &File) -> Result<()> {
        let decrypt = process::observe(["age", "--decrypt", "--identity", "{{IDENTITY}}"]);
        let decrypt = decrypt.scratch_file("IDENTITY", join!(self.identity()?, "\n")?);
        report::note(format!("the backup is {path}"));
        match archive.upload_through(path, &decrypt) {
            // A plan would excuse the failure if it came after a withheld change.
            Err(error) if error.code == Code::Exited => {
                bail!(Code::Invalid, "{path} is damaged, or `backup.identity` is not its key: {error}")
            }
            uploaded => uploaded.map(drop),
        }
    }

    fn newest(&self, prefix: &str) -> Result<String> {
        let names = File::local(&self.folder).entries()?.unwrap_or_default();
        let newest = names.iter().rfind(|name| name.starts_with(prefix) && name.ends_with(ENDING));
        let missing = || format!("{} has no {prefix}*{ENDING}; set `backup.file`", self.folder);
        Ok(self.path(newest.with_context(missing)?))
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.trim_end_matches('/'))
    }

    /// The image and its program. Kubernetes' images have no etcdutl before 3.6.5, and from 3.6 etcdctl can't restore.
    pub fn restoring_tool(&self, etcd_image: &str) -> [String; 2] {
        let version = Version::of_image(etcd_image).map(|it| (it.major, it.minor, it.patch));
        let later = etcd_image.strip_suffix("-0").and_then(|rest| rest.rsplit_once(':'));
        match (&self.etcdutl_image, version, later) {
            (Some(own), ..) => [images::in_full(own), "etcdutl".into()],
            (_, Some((3, ..6, _)), _) => [etcd_image.into(), "etcdctl".into()],
            (_, Some((3, 6, ..5)), Some((name, _))) => [format!("{name}:3.6.5-0"), "etcdutl".into()],
            _ => [etcd_image.into(), "etcdutl".into()],
        }
    }
}

/// What the names of a cluster's backups start with. A time follows, so that they sort by age.
fn prefix(cluster_name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-.".contains(letter);
    format!("{}_", cluster_name.replace(|letter| !is_plain(letter), "-"))
}
