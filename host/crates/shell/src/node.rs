//! One node: its two shells, opened when needed and again when lost.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use garboard_effect::{Attempts, Error, Link, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::Config;
use crate::frame::Reply;
use crate::quote::{self, Script};
use crate::session::Session;
use crate::sudo::{self, Outcome};

const FAREWELL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Shell {
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    attempts: Attempts,
    /// Names of this run's collected changes, oldest first, whose notes can be deleted.
    pub collected: Mutex<Vec<String>>,
}

/// A node's shells. All calls may overlap.
pub struct NodeShell {
    link: Arc<dyn Link>,
    pub(crate) config: Config,
    user: Shell,
    root: Shell,
    /// A root login has one shell, whatever is asked for.
    root_login: AtomicBool,
    pub(crate) sudo_needs_terminal: AtomicBool,
    /// Whether a failure to reach the node is a dropped connection, and so worth another try.
    pub(crate) has_answered: AtomicBool,
    /// Kept, since trying a wrong password again could lock the account.
    sudo_refusal: OnceLock<Error>,
    /// A run claims a node once: claiming again would undo a fence.
    pub(crate) claimed: OnceCell<()>,
    /// For each recovered change's id, whether root has its note, and the note's name.
    pub(crate) recovered: Mutex<HashMap<String, (bool, String)>>,
    /// Folders, each with a mode, where a new file was seen to get that mode with no `chmod`.
    /// Any other change might give a folder a default ACL, and so empties this.
    pub(crate) umask_works: Mutex<HashSet<(String, Option<u32>)>>,
}

impl NodeShell {
    /// Connects on first use, and again after a lost connection.
    pub fn new(link: Arc<dyn Link>, config: Config) -> Self {
        Self {
            link,
            config,
            user: Shell::default(),
            root: Shell::default(),
            root_login: AtomicBool::new(false),
            sudo_needs_terminal: AtomicBool::new(false),
            has_answered: AtomicBool::new(false),
            sudo_refusal: OnceLock::new(),
            claimed: OnceCell::new(),
            recovered: Mutex::default(),
            umask_works: Mutex::default(),
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The notes that this machine has under another node's name. Drop it when done: closing it would
    /// end the link that the two share.
    pub(crate) fn under_name(&self, node: &str) -> Self {
        Self::new(self.link.clone(), Config { node: node.to_owned(), is_node: None, ..self.config.clone() })
    }

    /// Deletes collected notes, then ends the shells and the link. A later call reconnects.
    pub async fn close(&self) {
        tokio::join!(self.user.close(), self.root.close());
        self.has_answered.store(false, Ordering::Relaxed);
        self.link.close().await;
    }

    /// The folder that commands and relative paths start in.
    pub async fn home(&self) -> Result<String> {
        Ok(self.ready(false).await?.greeting().await?.home.clone())
    }

    /// The absolute folder for notes, ~/.garboard or root's, shared by all environments. It may not
    /// exist. A root login has only root's. `nodes` within it is taken.
    pub async fn notes_dir(&self, sudo: bool) -> Result<String> {
        let session = self.ready(false).await?;
        let greeting = session.greeting().await?;
        Ok(if sudo { &greeting.root_base } else { &greeting.user_base }.clone())
    }

    /// Asks something that can safely be asked twice.
    pub(crate) async fn ask(&self, sudo: bool, body: &Script, extra: usize) -> Result<Reply> {
        self.despite_drops(|| async { self.session(sudo).await?.ask(body, extra).await }).await
    }

    pub(crate) fn shell(&self, sudo: bool) -> &Shell {
        if sudo && !self.root_login.load(Ordering::Relaxed) { &self.root } else { &self.user }
    }

    pub(crate) async fn session(&self, sudo: bool) -> Result<Arc<Session>> {
        let user = self.user_session().await?;
        if !sudo {
            return Ok(user);
        }
        if user.greeting().await?.root {
            self.root_login.store(true, Ordering::Relaxed);
            return Ok(user);
        }
        self.root.session(self.open_root(&user)).await
    }

    /// A shell for one transfer.
    pub(crate) async fn own_session(&self, sudo: bool) -> Result<Session> {
        let user = self.user_session().await?;
        if sudo && !user.greeting().await?.root {
            self.open_root(&user).await
        } else {
            self.open_user().await
        }
    }

    async fn user_session(&self) -> Result<Arc<Session>> {
        self.user.session(self.open_user()).await
    }

    pub(crate) fn key(&self) -> String {
        format!("nodes/{}/{}", quote::name(&self.config.environment), quote::name(&self.config.node))
    }

    async fn open_user(&self) -> Result<Session> {
        let channel = self.link.open("exec /bin/sh -s", false).await?;
        self.has_answered.store(true, Ordering::Relaxed);
        Session::start(channel, &[&quote::name(&self.config.run), &self.key()])
    }

    async fn open_root(&self, user: &Session) -> Result<Session> {
        let greeting = user.greeting().await?;
        let channel = loop {
            if let Some(refusal) = self.sudo_refusal.get() {
                return Err(refusal.clone());
            }
            let pty = self.sudo_needs_terminal.load(Ordering::Relaxed);
            let outcome = sudo::open(&*self.link, self.config.sudo_password.as_deref(), pty).await;
            // Sudo's last words before a dropped connection are no refusal.
            if !matches!(outcome, Ok(Outcome::Shell(_) | Outcome::WantsTerminal)) {
                user.ask(Script::default().code("reply"), 0).await?;
            }
            match outcome? {
                Outcome::Shell(channel) => break channel,
                Outcome::WantsTerminal => self.sudo_needs_terminal.store(true, Ordering::Relaxed),
                Outcome::Rejected(error) => drop(self.sudo_refusal.set(error)),
            }
        };
        let run = quote::name(&self.config.run);
        Session::start(
            channel,
            &[&run, &self.key(), &greeting.root_base, &greeting.user_base, &greeting.home],
        )
    }

    /// Drops both shells and the connection, without a word to a node that is going down.
    pub(crate) async fn abandon(&self) {
        for shell in [&self.user, &self.root] {
            if let Some(session) = shell.session.lock().await.take() {
                session.end();
            }
        }
        self.has_answered.store(false, Ordering::Relaxed);
        self.link.close().await;
    }
}

impl Shell {
    async fn session(&self, open: impl Future<Output = Result<Session>>) -> Result<Arc<Session>> {
        let asked = Instant::now();
        let mut slot = self.session.lock().await;
        match slot.as_ref().filter(|session| session.is_open()) {
            Some(session) => Ok(session.clone()),
            None => Ok(slot.insert(Arc::new(self.attempts.make(asked, Box::pin(open)).await?)).clone()),
        }
    }

    async fn close(&self) {
        let Some(session) = self.session.lock().await.take() else { return };
        let collected = std::mem::take(&mut *self.collected.lock());
        if !collected.is_empty() || !session.spent.lock().is_empty() || session.found_flag() {
            let mut expected = session.expect(0, None);
            session.send(
                Script::default().code(format!("_id={}; leave", expected.id)).code(note_files(&collected)),
            );
            let _ = tokio::time::timeout(FAREWELL_PATIENCE, expected.reply()).await;
        }
        session.end();
    }
}

/// Shell words for all files of these changes.
pub(crate) fn note_files(names: &[String]) -> String {
    names.iter().map(|name| format!(r#" "$_notes"/change.{name} "$_notes"/spool.{name}.*"#)).collect()
}
