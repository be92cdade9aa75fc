//! Where a run's links come from.

use std::path::PathBuf;
use std::sync::Arc;

use garboard_effect::Node;
use garboard_environment::Ssh;

use crate::builtin::Client;
use crate::candidates::Candidates;
use crate::link::SshLink;
use crate::prompt::Prompt;
use crate::shared::{Notify, Secrets, Shared};

/// Makes links. They share parsed files, unlocked keys, typed passwords and jump hosts' connections.
#[derive(Clone)]
pub struct Connector {
    shared: Arc<Shared>,
    builtin: Arc<Client>,
}

impl Connector {
    pub fn new(secrets: Secrets, notify: Notify) -> Self {
        Self { shared: Shared::new(secrets, notify).into(), builtin: Arc::default() }
    }

    /// Replaces the way that passwords are asked for, in all clones and links; with `None` nothing is
    /// ever asked. The default asks on the terminal, if there is one.
    pub fn with_prompt(self, prompt: Option<Prompt>) -> Self {
        *self.shared.prompts.prompt.lock() = prompt;
        self
    }

    /// Replaces Garboard's cache folder, in all clones and links.
    pub fn with_cache(self, folder: PathBuf) -> Self {
        *self.shared.cache.lock() = Some(folder);
        self
    }

    /// Reads and connects nothing yet.
    pub fn link(&self, node: &Node, ssh: &Ssh) -> Arc<SshLink> {
        Arc::new(SshLink::new(Candidates::new(self.shared.clone(), self.builtin.clone(), node, ssh)))
    }
}
