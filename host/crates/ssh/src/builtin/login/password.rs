//! Offering a password, from a secret or a prompt, plainly or by keyboard-interactive.

use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Interactive};

use super::{Login, patiently};
use crate::failure::{Failure, Kind, printable};
use crate::prompt;
use crate::shared::Attempt;

const MAX_ROUNDS: usize = 16;

impl Login<'_> {
    pub(super) async fn offer_password(&mut self, method: MethodKind) -> Result<bool, Failure> {
        let Attempt { shared, target, ask, .. } = self.attempt;
        if let Some(name) = &target.login.password {
            let mut password = Password::Known(shared.secret(name).await?);
            let answer = self.send_password(method, &mut password).await?;
            return Ok(self.note(answer, Some(format!("the password in the secret `{name}`"))));
        }
        let needed = "it takes a password: set `ssh.password`";
        if target.login.batch || !shared.prompts.available() {
            return Err(Kind::Login.because(needed));
        }
        // A jump host's password is never shown to another host.
        let account =
            if target.is_jump { format!("{}@{}", target.user, target.host) } else { target.user.clone() };
        let typed = shared.prompts.password_of(&account);
        // Other nodes wait here until one has accepted the password, so a typo locks no accounts.
        let mut typed = typed.lock().await;
        if let Some(accepted) = typed.accepted.clone() {
            drop(typed);
            let answer = self.send_password(method, &mut Password::Known(accepted)).await?;
            return Ok(self.note(answer, Some("the typed password".into())));
        }
        if !ask && typed.tries < prompt::TRIES {
            return Err(Kind::WouldAsk.because(needed));
        }
        while typed.tries < prompt::TRIES {
            let mut password = Password::Unasked(format!("SSH password for {account}: "));
            let answer = self.send_password(method, &mut password).await?;
            let wrong = matches!(answer, AuthResult::Failure { partial_success: false, .. });
            match password {
                Password::Known(_) if wrong => typed.tries += 1,
                Password::Known(text) => typed.accepted = Some(text),
                Password::Declined => typed.tries = prompt::TRIES,
                Password::Unasked(_) => return Ok(self.note(answer, None)),
            }
            if !wrong {
                return Ok(self.note(answer, None));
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
            return Ok(patiently(handle.authenticate_password(&target.user, password)).await??);
        }
        let mut answer =
            patiently(handle.authenticate_keyboard_interactive_start(&target.user, None)).await??;
        for _ in 0..MAX_ROUNDS {
            let questions = match answer {
                Interactive::Success => return Ok(AuthResult::Success),
                Interactive::Failure { remaining_methods, partial_success } => {
                    return Ok(AuthResult::Failure { remaining_methods, partial_success });
                }
                Interactive::InfoRequest { prompts, .. } => prompts,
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
            answer = patiently(handle.authenticate_keyboard_interactive_respond(responses)).await??;
        }
        Err(Kind::Route.because("the server never stops asking questions"))
    }
}

/// Asked for only if the server really wants it.
enum Password {
    Unasked(String),
    Known(String),
    Declined,
}

impl Password {
    async fn text(&mut self, attempt: &Attempt) -> String {
        if let Self::Unasked(question) = self {
            *self = attempt.shared.prompts.ask(question.clone()).await.map_or(Self::Declined, Self::Known);
        }
        if let Self::Known(text) = self { text.clone() } else { String::new() }
    }
}
