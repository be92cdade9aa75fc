//! Asking the operator, on a terminal and nowhere else.

use std::{
    io::IsTerminal,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use console::Term;
use garboard_engine::Consent;
use garboard_ssh::Prompt;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use crate::view::{self, Page, Tone, View};

/// The terminal's settings before a hidden prompt switched its echo off.
static BEFORE_PROMPT: OnceLock<Option<Termios>> = OnceLock::new();

/// Consent is the environment's name, typed; or `--yes`. The engine asks one question at a time.
pub struct Operator {
    pub environment: String,
    pub yes: bool,
    pub view: View,
}

#[async_trait]
impl Consent for Operator {
    async fn confirm(&self, what: &str) -> bool {
        if self.yes || !has_terminal() {
            return self.yes;
        }
        let _held = self.view.hold();
        let mut page = Page::on(&Term::stderr());
        page.line(0, Tone::Bad, &format!("In {}, Garboard is about to:", self.environment));
        page.line(4, Tone::Strong, what);
        let question = format!("{}This destroys data. Type {} to go on: ", page.take(), self.environment);
        ask(&question).await == self.environment
    }
}

/// The line that the operator types, trimmed. It is empty if the input ends.
pub async fn ask(question: &str) -> String {
    view::print_to_stderr(question);
    // Leaves the prompt's line, also if Ctrl-C cuts the question short.
    scopeguard::defer! { view::print_to_stderr("\n"); }
    match tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await {
        Ok(Some(Ok(line))) => line.trim().to_owned(),
        _ => String::new(),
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

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}
