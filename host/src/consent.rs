//! Asking the operator, on a terminal and nowhere else.

use std::{
    io::IsTerminal,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use console::Term;
use garboard_effect::Gate;
use garboard_engine::Consent;
use garboard_ssh::Prompt;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};
use tokio::sync::Mutex;

use crate::view::{self, Page, Tone, View};

/// The terminal's settings before a hidden prompt switched its echo off.
static BEFORE_PROMPT: OnceLock<Option<Termios>> = OnceLock::new();

/// Consent is the environment's name, typed; or `--yes`.
pub struct Operator {
    environment: String,
    yes: bool,
    view: View,
    gate: Arc<dyn Gate>,
    /// One question at a time, and none after a refusal.
    refused: Mutex<bool>,
}

impl Operator {
    pub fn new(environment: String, yes: bool, view: View, gate: Arc<dyn Gate>) -> Self {
        Self { environment, yes, view, gate, refused: Mutex::new(false) }
    }
}

#[async_trait]
impl Consent for Operator {
    async fn confirm(&self, what: &str) -> bool {
        if self.yes {
            return true;
        }
        let mut refused = self.refused.lock().await;
        if *refused || !has_terminal() {
            return false;
        }
        let _held = self.view.hold();
        let mut page = Page::on(&Term::stderr());
        page.blank();
        page.line(0, Tone::Bad, &format!("In {}, Garboard is about to:", self.environment));
        page.line(4, Tone::Strong, what);
        let question = format!("{}This destroys data. Type {} to go on: ", page.take(), self.environment);
        *refused = tokio::select! {
            answer = ask(&question) => answer != self.environment,
            () = self.gate.stopped() => true,
        };
        view::print_to_stderr("\n");
        !*refused
    }
}

/// Asks for a password or passphrase, with the live view out of the way.
pub fn hidden_prompt(view: View) -> Option<Prompt> {
    let ask = move |question: &str| {
        let _held = view.hold();
        BEFORE_PROMPT.get_or_init(|| tcgetattr(std::io::stdin()).ok());
        view::print_to_stderr(&view::text::clean(question));
        Term::stderr().read_secure_line().ok()
    };
    has_terminal().then(|| Arc::new(ask) as Prompt)
}

/// For a run that was interrupted in the middle of a hidden prompt.
pub fn restore_terminal() {
    if let Some(Some(settings)) = BEFORE_PROMPT.get() {
        let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, settings);
    }
}

fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// The line that was typed, trimmed; empty if the input ended.
async fn ask(question: &str) -> String {
    view::print_to_stderr(question);
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    line.ok().flatten().and_then(Result::ok).unwrap_or_default().trim().to_owned()
}
