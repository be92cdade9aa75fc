//! Questions to the person at the terminal, one at a time.

use std::io::{IsTerminal, stderr, stdin};
use std::sync::Arc;

use console::Term;
use parking_lot::Mutex;

use crate::registry::Registry;

/// How often one password or passphrase may be mistyped.
pub const TRIES: u32 = 3;

/// Shows a question and returns the hidden answer. It may block.
pub type Prompt = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// A typed password, shared by all nodes once one of them has accepted it.
#[derive(Default)]
pub struct Typed {
    pub accepted: Option<String>,
    pub tries: u32,
}

pub struct Prompts {
    pub prompt: Mutex<Option<Prompt>>,
    /// Held by whoever uses the terminal.
    pub turn: tokio::sync::Mutex<()>,
    passwords: Registry<String, tokio::sync::Mutex<Typed>>,
}

impl Prompts {
    pub fn new() -> Self {
        let on_terminal = stdin().is_terminal() && stderr().is_terminal();
        let prompt = on_terminal.then(|| Arc::new(ask_terminal) as Prompt);
        Self { prompt: Mutex::new(prompt), turn: Default::default(), passwords: Registry::default() }
    }

    pub fn available(&self) -> bool {
        self.prompt.lock().is_some()
    }

    /// An empty answer counts as none.
    pub async fn ask(&self, question: String) -> Option<String> {
        let prompt = self.prompt.lock().clone()?;
        let _turn = self.turn.lock().await;
        let (sender, answer) = tokio::sync::oneshot::channel();
        // Not one of tokio's threads: those would keep the process from ending on Ctrl-C.
        std::thread::spawn(move || sender.send(prompt(&question)));
        answer.await.ok()?.filter(|answer| !answer.is_empty())
    }

    pub fn password_of(&self, account: &str) -> Arc<tokio::sync::Mutex<Typed>> {
        self.passwords.get(account.into(), Default::default)
    }
}

fn ask_terminal(question: &str) -> Option<String> {
    let terminal = Term::stderr();
    terminal.write_str(question).ok()?;
    terminal.read_secure_line().ok()
}
