//! Logs in: keys and certificates, then a password, in as few round trips as each allows.

use std::sync::Arc;
use std::time::Duration;

use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Interactive};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, MethodSet, SendError, Signer};
use tokio::net::UnixStream;

use super::Attempt;
use super::handshake::Established;
use super::identities::{Identities, Identity, KeyFile};
use crate::failure::{Failure, Kind, printable};
use crate::{lock, prompt};

/// For each answer of the server or the agent: long enough for a slow PAM or a key that wants a touch.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_ROUNDS: usize = 16;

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
    server: &'a mut Established,
    agent: Option<AgentClient<UnixStream>>,
    agent_is_bound: bool,
    /// What the server would take next, once it has said so.
    accepts: Option<MethodSet>,
    refused: Vec<String>,
    problems: Vec<String>,
    would_ask: bool,
}

pub async fn log_in(attempt: &Attempt, server: &mut Established) -> Result<(), Failure> {
    let settings = &attempt.target.login;
    let mut login = Login {
        attempt,
        server,
        agent: None,
        agent_is_bound: false,
        accepts: None,
        refused: Vec::new(),
        problems: Vec::new(),
        would_ask: false,
    };
    let in_agent = login.list_agent().await;
    let mut identities = Identities::gather(settings, &attempt.shared.key_files, in_agent);
    login.problems.append(&mut identities.problems);
    let mut steps = Vec::new();
    for method in settings.methods.iter().filter_map(|name| name.parse().ok()) {
        match method {
            MethodKind::PublicKey => steps.extend(identities.list.drain(..).map(Step::Key)),
            method => steps.push(Step::Password(method)),
        }
    }
    match login.take(steps).await {
        Ok(true) => Ok(()),
        Err(failure) if failure.kind != Kind::Dropped => Err(failure),
        _ => {
            let foreign_key =
                identities.foreign_key.map(|path| format!("only OpenSSH can use {}", path.display()));
            Err(login.failure(foreign_key).await)
        }
    }
}

async fn patiently<T>(answer: impl Future<Output = T>) -> Result<T, Failure> {
    let silence = |_| Kind::Route.because(format!("no answer within {PATIENCE:?} while logging in"));
    tokio::time::timeout(PATIENCE, answer).await.map_err(silence)
}

impl Login<'_> {
    async fn list_agent(&mut self) -> Vec<AgentIdentity> {
        let Some(socket) = &self.attempt.target.login.agent else { return Vec::new() };
        let list = async {
            let mut agent = AgentClient::connect_uds(socket).await?;
            agent.request_identities().await.map(|identities| (agent, identities))
        };
        match patiently(list).await {
            Ok(Ok((agent, identities))) => {
                self.agent = Some(agent);
                return identities;
            }
            Ok(Err(cause)) => {
                self.problems.push(format!("can't use the agent at {}: {cause}", socket.display()))
            }
            Err(_) => self.problems.push(format!("the agent at {} doesn't answer", socket.display())),
        }
        Vec::new()
    }

    async fn take(&mut self, mut steps: Vec<Step>) -> Result<bool, Failure> {
        loop {
            // Asking for the methods costs a round trip, so it is left out when a key can go first.
            if self.accepts.is_none() && !matches!(steps.first(), Some(Step::Key(_))) {
                let answer =
                    patiently(self.server.handle.authenticate_none(&self.attempt.target.user)).await??;
                if self.note(answer, None) {
                    return Ok(true);
                }
            }
            let usable = |step: &Step| self.accepts.as_ref().is_none_or(|set| set.contains(&step.method()));
            let Some(next) = steps.iter().position(usable) else { return Ok(false) };
            let done = match steps.remove(next) {
                Step::Key(Identity::Agent(identity)) => self.offer_from_agent(*identity).await,
                Step::Key(Identity::File { file, public, certificate }) => {
                    self.offer_from_file(&file, public, certificate.map(|boxed| *boxed)).await
                }
                Step::Password(method) => self.offer_password(method).await,
            };
            match done {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(failure) if matches!(failure.kind, Kind::Login | Kind::WouldAsk) => {
                    self.would_ask |= failure.kind == Kind::WouldAsk;
                    self.problems.push(failure.reason);
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Whether we are logged in now.
    fn note(&mut self, answer: AuthResult, offered: Option<String>) -> bool {
        let AuthResult::Failure { remaining_methods, partial_success } = answer else { return true };
        self.refused.extend(offered.filter(|_| !partial_success));
        self.accepts = Some(remaining_methods);
        false
    }

    async fn hash_for(&self, key: &PublicKey) -> Result<Option<HashAlg>, Failure> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(Some(self.server.handle.best_supported_rsa_hash().await?.flatten().unwrap_or(HashAlg::Sha256)))
    }

    async fn offer_from_agent(&mut self, identity: AgentIdentity) -> Result<bool, Failure> {
        let key = identity.public_key().into_owned();
        let (hash, name) =
            (self.hash_for(&key).await?, format!("the agent's {}", crate::known_hosts::fingerprint(&key)));
        let (user, handle) = (&self.attempt.target.user, &mut self.server.handle);
        let Some(agent) = &mut self.agent else { return Ok(false) };
        if let Some(binding) = handle.agent_session_binding().filter(|_| !self.agent_is_bound) {
            self.agent_is_bound = true;
            // Keys that are restricted to some destinations need it. Older agents refuse it.
            let _ = patiently(agent.bind_session(binding, false)).await?;
        }
        let answer = match identity {
            AgentIdentity::PublicKey { .. } => {
                patiently(handle.authenticate_publickey_with(user, key, hash, agent)).await?
            }
            AgentIdentity::Certificate { certificate, .. } => {
                patiently(handle.authenticate_certificate_with(user, certificate, hash, agent)).await?
            }
        };
        let answer =
            answer.map_err(|cause| Kind::Login.because(format!("can't sign with {name}: {cause}")))?;
        Ok(self.note(answer, Some(name)))
    }

    async fn offer_from_file(
        &mut self,
        file: &KeyFile,
        public: Option<PublicKey>,
        certificate: Option<Certificate>,
    ) -> Result<bool, Failure> {
        let user = &self.attempt.target.user;
        let name = format!(
            "{}{}",
            if certificate.is_some() { "the certificate of " } else { "" },
            file.path.display()
        );
        // No passphrase is asked for a key that the server would refuse anyway.
        if let Some(public) = public.filter(|_| file.unlocked().is_none()) {
            let hash = self.hash_for(&public).await?;
            let handle = &mut self.server.handle;
            let answer = match certificate.clone() {
                Some(cert) => {
                    patiently(handle.authenticate_certificate_with(user, cert, hash, &mut Decline)).await?
                }
                None => {
                    patiently(handle.authenticate_publickey_with(user, public, hash, &mut Decline)).await?
                }
            };
            if let Ok(answer) = answer {
                return Ok(self.note(answer, Some(name)));
            }
        }
        let private = file.unlock(self.attempt).await?;
        let key =
            PrivateKeyWithHashAlg::new(Arc::clone(&private), self.hash_for(private.public_key()).await?);
        let handle = &mut self.server.handle;
        let answer = match certificate {
            Some(certificate) => {
                patiently(handle.authenticate_openssh_cert(user, key, certificate)).await??
            }
            None => patiently(handle.authenticate_publickey_direct(user, key)).await??,
        };
        Ok(self.note(answer, Some(name)))
    }

    async fn offer_password(&mut self, method: MethodKind) -> Result<bool, Failure> {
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

    async fn failure(mut self, foreign_key: Option<String>) -> Failure {
        let target = &self.attempt.target;
        let accepts = self.accepts.take().unwrap_or_else(MethodSet::empty);
        let hung_up = self.server.handle.is_closed();
        if hung_up {
            // The server's last words arrive just before the end.
            let _ = patiently(&mut self.server.handle).await;
        }
        self.refused.dedup();
        self.problems.dedup();
        let mut parts = vec![match self.refused.as_slice() {
            [] => "nothing to log in with".to_owned(),
            refused => format!("the server refused {}", refused.join(", ")),
        }];
        parts.append(&mut self.problems);
        if hung_up {
            let farewell = lock(&self.server.heard.farewell).take();
            parts.push(farewell.map_or("it hung up".into(), |words| format!("it hung up: {words}")));
        } else {
            let names: Vec<&str> = accepts.iter().map(Into::into).collect();
            parts.push(format!("it accepts {}", names.join(", ")));
        }
        let banner = lock(&self.server.heard.banner).chars().take(160).collect::<String>();
        parts.extend((!banner.is_empty()).then(|| format!("its banner says {banner:?}")));

        let kerberos = target.login.gssapi && accepts.contains(&MethodKind::GssapiWithMic);
        let shared_connection = target.control_path.as_ref().is_some_and(|path| path.exists());
        let for_system =
            kerberos || shared_connection || foreign_key.is_some() || target.login.try_system.is_some();
        parts.extend(foreign_key);
        let kind = match (for_system, self.would_ask) {
            (true, _) => Kind::Unsupported,
            (_, true) => Kind::WouldAsk,
            _ => Kind::Login,
        };
        kind.because(parts.join("; "))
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

/// Fails when asked to sign, which shows that the server would take the key.
struct Decline;

impl Signer for Decline {
    type Error = SendError;

    async fn auth_sign(
        &mut self,
        _: &AgentIdentity,
        _: Option<HashAlg>,
        _: Vec<u8>,
    ) -> Result<Vec<u8>, SendError> {
        Err(SendError {})
    }
}
