//! Logs in: keys and certificates, then a password, in as few round trips as each allows.

mod keys;
mod password;

use std::sync::Arc;
use std::time::Duration;

use russh::client::AuthResult;
use russh::keys::agent::client::AgentClient;
use russh::{MethodKind, MethodSet};
use tokio::net::UnixStream;

use super::handshake::{Established, Heard};
use super::identities::{Identities, Identity, KeyFiles};
use crate::failure::{Failure, Kind, printable_up_to};
use crate::shared::Attempt;
use crate::sign_in;

/// For each answer of the server or the agent: long enough for a slow PAM or a key that wants a touch.
const PATIENCE: Duration = Duration::from_secs(60);

enum Step {
    Key(Identity),
    Password(MethodKind),
}

impl Step {
    fn method(&self) -> MethodKind {
        match self {
            Self::Key(_) => MethodKind::PublicKey,
            Self::Password(method) => *method,
        }
    }
}

struct Login<'a> {
    attempt: &'a Attempt,
    waiter: Waiter<'a>,
    server: &'a mut Established,
    agent: Option<AgentClient<UnixStream>>,
    agent_is_bound: bool,
    /// What the server would take next, once it has said so.
    accepts: Option<MethodSet>,
    refused: Vec<String>,
    problems: Vec<String>,
    would_ask: bool,
    has_keys: bool,
}

pub async fn log_in(
    attempt: &Attempt,
    key_files: &KeyFiles,
    server: &mut Established,
) -> Result<(), Failure> {
    let settings = &attempt.target.login;
    let mut login = Login {
        attempt,
        waiter: Waiter { attempt, heard: server.heard.clone() },
        server,
        agent: None,
        agent_is_bound: false,
        accepts: None,
        refused: Vec::new(),
        problems: Vec::new(),
        would_ask: false,
        has_keys: false,
    };
    let in_agent = login.list_agent().await;
    let mut identities = Identities::gather(settings, key_files, in_agent);
    login.problems.append(&mut identities.problems);
    login.has_keys = !identities.list.is_empty();
    let mut steps = Vec::new();
    for method in settings.methods.iter().filter_map(|name| name.parse().ok()) {
        match method {
            MethodKind::PublicKey => steps.extend(identities.list.drain(..).map(Step::Key)),
            method => steps.push(Step::Password(method)),
        }
    }
    match login.take(steps).await {
        Ok(true) => Ok(()),
        Err(failure) if failure.kind != Kind::Dropped && !login.server.handle.is_closed() => Err(failure),
        _ => {
            let foreign_key =
                identities.foreign_key.map(|path| format!("only OpenSSH can use {}", path.display()));
            Err(login.failure(foreign_key).await)
        }
    }
}

/// Waits for the answers of one login.
struct Waiter<'a> {
    attempt: &'a Attempt,
    heard: Arc<Heard>,
}

impl Waiter<'_> {
    /// A server may hold its answer back until a person has done what its banner says.
    async fn wait<T>(&self, answer: impl Future<Output = T>) -> Result<T, Failure> {
        let silence = |limit| Kind::Route.because(format!("no answer within {limit:?} while logging in"));
        let banner = || self.heard.banner.lock().clone();
        sign_in::attend(self.attempt, PATIENCE, banner, answer).await.map_err(silence)
    }
}

/// russh reports the end of the connection as a refusal that leaves no method to try.
fn genuine(answer: AuthResult, server: &Established) -> Result<AuthResult, Failure> {
    match answer {
        AuthResult::Failure { remaining_methods, .. }
            if remaining_methods.is_empty() && server.handle.is_closed() =>
        {
            Err(russh::Error::Disconnect.into())
        }
        answer => Ok(answer),
    }
}

impl Login<'_> {
    async fn take(&mut self, mut steps: Vec<Step>) -> Result<bool, Failure> {
        loop {
            // Asking for the methods costs a round trip, so it is left out when a key can go first.
            if self.accepts.is_none() && !matches!(steps.first(), Some(Step::Key(_))) {
                let answer = self
                    .waiter
                    .wait(self.server.handle.authenticate_none(&self.attempt.target.user))
                    .await??;
                if self.note(answer, None)? {
                    return Ok(true);
                }
            }
            let usable = |step: &Step| self.accepts.as_ref().is_none_or(|set| set.contains(&step.method()));
            let Some(next) = steps.iter().position(usable) else { return Ok(false) };
            let done = match steps.remove(next) {
                Step::Key(Identity::Agent(identity)) => self.offer_from_agent(*identity).await,
                Step::Key(Identity::File { file, certificate }) => {
                    self.offer_from_file(&file, certificate.map(|boxed| *boxed)).await
                }
                Step::Password(method) => self.offer_password(method).await,
            };
            match done {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(failure) if failure.kind.is_refused_login() && !self.server.handle.is_closed() => {
                    self.would_ask |= failure.kind == Kind::WouldAsk;
                    self.problems.push(failure.reason);
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Whether we are logged in now.
    fn note(&mut self, answer: AuthResult, offered: Option<String>) -> Result<bool, Failure> {
        let AuthResult::Failure { remaining_methods, partial_success } = genuine(answer, self.server)? else {
            return Ok(true);
        };
        self.refused.extend(offered.filter(|_| !partial_success));
        self.accepts = Some(remaining_methods);
        Ok(false)
    }

    async fn failure(mut self, foreign_key: Option<String>) -> Failure {
        let target = &self.attempt.target;
        let accepts = self.accepts.take().unwrap_or_else(MethodSet::empty);
        let hung_up = self.server.handle.is_closed();
        if hung_up {
            // The server's last words arrive just before the end.
            let _ = self.waiter.wait(&mut self.server.handle).await;
        }
        let farewell = self.server.heard.farewell.lock().take();
        let banner = printable_up_to(160, &self.server.heard.banner.lock());
        let banner = (!banner.is_empty()).then(|| format!("its banner says {banner:?}"));
        if hung_up && farewell.is_none() {
            let banner = banner.map(|banner| format!(" ({banner})")).unwrap_or_default();
            return Kind::Dropped.because(format!("the connection was closed during the login{banner}"));
        }
        self.refused.dedup();
        self.problems.dedup();
        let mut parts = vec![match self.refused.as_slice() {
            [] if hung_up => "the server refused the login".to_owned(),
            [] => "nothing to log in with".to_owned(),
            refused => format!("the server refused {}", refused.join(", ")),
        }];
        parts.append(&mut self.problems);
        if let Some(words) = farewell {
            parts.push(format!("it hung up: {words}"));
        } else {
            let names: Vec<&str> = accepts.iter().map(Into::into).collect();
            parts.push(format!("it accepts {}", names.join(", ")));
        }
        parts.extend(banner);

        let kerberos = target.login.gssapi && accepts.contains(&MethodKind::GssapiWithMic);
        let shared_connection = target.control_path.as_ref().is_some_and(|path| path.exists());
        let for_system = kerberos || shared_connection || foreign_key.is_some() || target.login.try_system;
        parts.extend(foreign_key);
        let kind = match (for_system, self.would_ask) {
            (true, _) => Kind::Unsupported,
            (_, true) => Kind::WouldAsk,
            _ if !self.has_keys && self.attempt.shared.passwords.is_wrong(target) => Kind::WrongPassword,
            _ => Kind::Login,
        };
        kind.because(parts.join("; "))
    }
}
