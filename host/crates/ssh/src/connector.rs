//! What all of a run's nodes share.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use garboard_effect::{LazyText, Node};
use garboard_environment::Ssh;
use tokio::sync::Semaphore;

use crate::builtin::{Jump, KeyFiles};
use crate::config::Config;
use crate::failure::{Failure, Kind};
use crate::known_hosts::KnownHosts;
use crate::prompt::{Prompt, Prompts};
use crate::target::Target;
use crate::{SshLink, lock};

/// Finds a secret by its name.
pub type Secrets = Arc<dyn Fn(&str) -> Arc<dyn LazyText> + Send + Sync>;

/// Takes notes for the operator, such as that a host key was added.
pub type Notify = Arc<dyn Fn(String) + Send + Sync>;

/// Makes links. They share parsed files, unlocked keys, typed passwords and jump hosts' connections.
#[derive(Clone)]
pub struct Connector(Arc<Shared>);

impl Connector {
    pub fn new(secrets: Secrets, notify: Notify) -> Self {
        Self(Arc::new(Shared {
            secrets,
            notify,
            prompts: Prompts::new(),
            known_hosts: KnownHosts::default(),
            key_files: KeyFiles::default(),
            configs: Mutex::default(),
            jumps: Registry::default(),
            startups: Registry::default(),
        }))
    }

    /// Replaces the way that passwords are asked for; with `None` nothing is ever asked. The
    /// default asks on the terminal, if there is one.
    pub fn with_prompt(self, prompt: Option<Prompt>) -> Self {
        *lock(&self.0.prompts.prompt) = prompt;
        self
    }

    /// Reads and connects nothing yet.
    pub fn link(&self, node: &Node, ssh: &Ssh) -> Arc<SshLink> {
        Arc::new(SshLink::new(self.0.clone(), node, ssh))
    }
}

pub struct Shared {
    secrets: Secrets,
    pub notify: Notify,
    pub prompts: Prompts,
    pub known_hosts: KnownHosts,
    pub key_files: KeyFiles,
    configs: Mutex<HashMap<Option<PathBuf>, Arc<Config>>>,
    pub jumps: Registry<Arc<Target>, Jump>,
    /// Limits the handshakes under way with each server.
    pub startups: Registry<(String, u16), Semaphore>,
}

impl Shared {
    pub fn config(&self, path: &Option<PathBuf>) -> Result<Arc<Config>, Failure> {
        let mut configs = lock(&self.configs);
        if let Some(config) = configs.get(path) {
            return Ok(config.clone());
        }
        let config = Arc::new(Config::load(path.as_deref())?);
        configs.insert(path.clone(), config.clone());
        Ok(config)
    }

    /// A password or passphrase, without the line end that its file or program may have left on it.
    pub async fn secret(&self, name: &str) -> Result<String, Failure> {
        let bytes = (self.secrets)(name).text().await.map_err(|error| Kind::Invalid.because(error))?;
        let text = String::from_utf8(bytes);
        let text = text.map_err(|_| Kind::Invalid.because(format!("the secret `{name}` is not UTF-8")))?;
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

/// One shared value for each key, made on first use.
pub struct Registry<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Registry<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V> Registry<K, V> {
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        lock(&self.0).entry(key).or_insert_with(|| Arc::new(make())).clone()
    }
}
