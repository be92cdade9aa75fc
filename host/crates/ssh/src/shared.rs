//! What all of a run's connections share, whichever client makes them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use garboard_effect::LazyText;
use parking_lot::Mutex;

use crate::config::Config;
use crate::failure::{Failure, Kind};
use crate::known_hosts::KnownHosts;
use crate::passwords::Passwords;
use crate::prompt::Prompts;
use crate::registry::Registry;
use crate::startups::Startups;
use crate::target::Target;

/// Finds a secret by its name.
pub type Secrets = Arc<dyn Fn(&str) -> Arc<dyn LazyText> + Send + Sync>;

/// Takes notes for the operator, such as that a host key was added.
pub type Notify = Arc<dyn Fn(String) + Send + Sync>;

/// One try at one target.
#[derive(Clone)]
pub struct Attempt {
    pub shared: Arc<Shared>,
    pub target: Arc<Target>,
    /// What to do about a refused host key.
    pub hint: String,
    /// Whether the terminal may be used.
    pub ask: bool,
}

pub struct Shared {
    secrets: Secrets,
    pub notify: Notify,
    pub prompts: Prompts,
    pub known_hosts: KnownHosts,
    pub startups: Startups,
    pub passwords: Passwords,
    /// What the operator has been shown of banners and proxies' words.
    pub shown: Mutex<HashSet<String>>,
    /// Where the user that worked is kept between runs.
    pub cache: Mutex<Option<PathBuf>>,
    configs: Registry<Option<PathBuf>, Config>,
}

impl Shared {
    pub fn new(secrets: Secrets, notify: Notify) -> Self {
        let (known_hosts, startups, passwords, shown, configs) = Default::default();
        let cache = Mutex::new(garboard_environment::cache_folder());
        Self {
            secrets,
            notify,
            prompts: Prompts::new(),
            known_hosts,
            startups,
            passwords,
            shown,
            cache,
            configs,
        }
    }

    pub fn config(&self, path: &Option<PathBuf>) -> Result<Arc<Config>, Failure> {
        self.configs.try_get(path.clone(), || Config::load(path.as_deref()))
    }

    /// A password or passphrase, without the line end that its file or program may have left on it.
    pub async fn secret(&self, name: &str) -> Result<String, Failure> {
        let bytes = (self.secrets)(name).text().await.map_err(|error| Kind::Invalid.because(error))?;
        let text = String::from_utf8(bytes);
        let text = text.map_err(|_| Kind::Invalid.because(format!("the secret `{name}` is not UTF-8")))?;
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}
