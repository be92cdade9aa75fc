//! The settings of packages and their repositories.

use garboard_sdk::syntax::{is_word, url_fault};

use super::debian;
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Apt")]
pub struct PackageSettings {
    /// What every node needs.
    pub base_packages: Vec<String>,
    /// More packages, such as open-iscsi and nfs-common.
    pub extra_packages: Vec<String>,
    /// Kubernetes' repository [https://pkgs.k8s.io/core:/stable:/v{minor}/deb, with the newest minor's Release.key].
    pub kubernetes: Repository,
    /// Docker's repository [https://download.docker.com/linux/{os}, with its key `gpg`].
    pub docker: Repository,
    /// How long to wait while another program holds dpkg's lock.
    pub lock_timeout: TimeSpan,
    /// How long one run of apt may take.
    pub timeout: TimeSpan,
}

impl Default for PackageSettings {
    fn default() -> Self {
        Self {
            base_packages: debian::BASE_PACKAGES.split(' ').map(String::from).collect(),
            extra_packages: Vec::new(),
            kubernetes: Repository::default(),
            docker: Repository::default(),
            lock_timeout: mins(10).into(),
            timeout: mins(30).into(),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Repository {
    /// Its URL. `{minor}` stands for a version such as 1.37 in Kubernetes', and `{os}` for debian or ubuntu in Docker's.
    pub url: Option<String>,
    /// Its key's URL, which each node fetches, with the same placeholder [below `url`, if that is set].
    pub key_url: Option<String>,
    /// Its key as a local file, in place of `key_url`.
    pub key_file: Option<String>,
}

impl PackageSettings {
    pub fn wanted(&self) -> impl Iterator<Item = &str> {
        self.base_packages.iter().chain(&self.extra_packages).map(String::as_str)
    }

    pub fn check(&self, problems: &mut Problems) {
        for (key, names) in
            [("apt.base_packages", &self.base_packages), ("apt.extra_packages", &self.extra_packages)]
        {
            // To apt, a `-` at the end means removal.
            for name in names.iter().filter(|name| !is_word(name, "+-.") || name.ends_with('-')) {
                problems.under(key, format!("`{name}` is not a package's name"));
            }
        }
        for (key, repository) in [("apt.kubernetes", &self.kubernetes), ("apt.docker", &self.docker)] {
            let urls = repository.url.iter().chain(&repository.key_url);
            urls.filter_map(|url| url_fault(url, &["https", "http", "file"]))
                .for_each(|why| problems.under(key, why));
            if repository.key_url.is_some() && repository.key_file.is_some() {
                problems.under(key, "set `key_url` or `key_file`, not both");
            }
        }
    }
}
