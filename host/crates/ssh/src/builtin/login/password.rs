//! Offering a password, from a secret or a prompt, plainly or by keyboard-interactive.

use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Interactive};

use super::{Login, genuine};
use crate::failure::{Failure, Kind, printable};
use crate::passwords::Fate;
use crate::shared::Attempt;
use crate::{prompt, sign_in};

const MAX_ROUNDS: usize = 16;

impl Login<'_> {
    pub(super) async fn offer_password(&mut self, method: MethodKind) -> Result<bool, Failure> {
        let Attempt { shared, target, ask, .. } = self.attempt;
        if let Some(name) = &target.login.password {
            let offered = format!("the password in the secret `{name}`");
            if shared.passwords.is_wrong(target) {
                self.refused.push(offered);
                return Ok(false);
            }
            let mut password = Password::Unsent(shared.secret(name).await?);
            let answer = self.send_password(method, &mut password).await;
            let fate = match &answer {
                Ok(answer) if is_refusal(answer) => Fate::Refused,
                Ok(_) => Fate::Accepted,
                Err(_) => Fate::Unanswered,
            };
            if matches!(password, Password::Known(_)) {
                shared.passwords.record(target, fate);
            }
            return self.note(answer?, Some(offered));
        }
        let needed = "it takes a password: set `ssh.password`";
        if target.login.batch || !shared.prompts.available() {
            return Err(Kind::Login.because(needed));
        }
        // A jump host's password is never shown to another host.
        let account =
            if target.is_jump { format!("{} ({target})", target.alias) } else { target.user.clone() };
        let typed = shared.prompts.password_of(&account);
        // Other nodes wait here until one has accepted the password, so a typo locks no accounts.
        let mut typed = typed.lock().await;
        if let Some(accepted) = typed.accepted.clone() {
            drop(typed);
            let answer = self.send_password(method, &mut Password::Known(accepted)).await?;
            return self.note(answer, Some("the typed password".into()));
        }
        if !ask && typed.tries < prompt::TRIES {
            return Err(Kind::WouldAsk.because(needed));
        }
        while typed.tries < prompt::TRIES {
            let mut password = Password::Unasked(format!("SSH password for {account}: "));
            let answer = self.send_password(method, &mut password).await?;
            let wrong = is_refusal(&answer);
            match password {
                Password::Known(_) if wrong => typed.tries += 1,
                Password::Known(text) => typed.accepted = Some(text),
                Password::Declined => typed.tries = prompt::TRIES,
                Password::Unasked(_) | Password::Unsent(_) => return self.note(answer, None),
            }
            if !wrong {
                return self.note(answer, None);
            }
        }
        Err(Kind::Login.because("no password that was typed is right"))
    }

    async fn send_password(
        &mut self,
        method: MethodKind,
        password: &mut Password,
    ) -> Result<AuthResult, Failure> {
        let Attempt { shared, target, .. } = self.attempt;
        let handle = &mut self.server.handle;
        if method == MethodKind::Password {
            let password = password.text(self.attempt).await;
            let answer = self.waiter.wait(handle.authenticate_password(&target.user, password)).await??;
            return genuine(answer, self.server);
        }
        let mut answer =
            self.waiter.wait(handle.authenticate_keyboard_interactive_start(&target.user, None)).await??;
        for _ in 0..MAX_ROUNDS {
            let questions = match answer {
                Interactive::Success => return Ok(AuthResult::Success),
                Interactive::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                Interactive::InfoRequest { instructions, prompts, .. } => {
                    sign_in::show(self.attempt, &instructions);
                    prompts
                }
            };
            let mut responses = Vec::new();
            for question in questions {
                let text = printable(&question.prompt);
                let lower = text.to_ascii_lowercase();
                let for_password = lower.contains("password")
                    && !["one-time", "new "].iter().any(|word| lower.contains(word));
                responses.push(if for_password && !question.echo {
                    password.text(self.attempt).await
                } else if target.login.batch || !shared.prompts.available() {
                    self.problems.push(format!("it asks {text:?}, which needs a terminal"));
                    String::new()
                } else {
                    // A one-time code is good for one host only.
                    let question = format!("({}@{}) {text} ", target.user, target.alias);
                    shared.prompts.ask(question).await.unwrap_or_default()
                });
            }
            answer = self.waiter.wait(handle.authenticate_keyboard_interactive_respond(responses)).await??;
        }
        Err(Kind::Route.because("the server never stops asking questions"))
    }
}

fn is_refusal(answer: &AuthResult) -> bool {
    matches!(answer, AuthResult::Failure { partial_success: false, .. })
}

/// Asked for only if the server really wants it.
enum Password {
    Unasked(String),
    Unsent(String),
    Known(String),
    Declined,
}

impl Password {
    async fn text(&mut self, attempt: &Attempt) -> String {
        match self {
            Self::Unasked(question) => {
                *self =
                    attempt.shared.prompts.ask(question.clone()).await.map_or(Self::Declined, Self::Known);
            }
            Self::Unsent(text) => *self = Self::Known(std::mem::take(text)),
            Self::Known(_) | Self::Declined => {}
        }
        if let Self::Known(text) = self { text.clone() } else { String::new() }
    }
}
