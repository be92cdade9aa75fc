//! Offering keys and certificates, from files and from the agent.

use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{SendError, Signer};

use super::Login;
use crate::builtin::identities::KeyFile;
use crate::failure::{Failure, Kind};
use crate::pattern::allows;

impl Login<'_> {
    pub(super) async fn list_agent(&mut self) -> Vec<AgentIdentity> {
        let Some(socket) = &self.attempt.target.login.agent else { return Vec::new() };
        let list = async {
            let mut agent = AgentClient::connect_uds(socket).await?;
            agent.request_identities().await.map(|identities| (agent, identities))
        };
        match self.waiter.wait(list).await {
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

    /// The hash that an RSA key signs with. A key that ssh_config rules out is an error.
    async fn hash_for(
        &self,
        key: &PublicKey,
        certified: bool,
        name: &str,
    ) -> Result<Option<HashAlg>, Failure> {
        let target = &self.attempt.target;
        if target.trust.is_too_short(key) {
            return Err(Kind::Login.because(format!("{name} is shorter than RequiredRSASize")));
        }
        let is_allowed = |algorithm: Algorithm| {
            let name = if certified { algorithm.to_certificate_type() } else { algorithm.to_string() };
            allows(target.login.signatures.as_deref(), &name, true)
        };
        let allowed = if key.algorithm().is_rsa() {
            let best = self.server.handle.best_supported_rsa_hash().await?.flatten();
            let mut hashes = [best, Some(HashAlg::Sha256)].into_iter();
            hashes.find(|hash| hash.is_some() && is_allowed(Algorithm::Rsa { hash: *hash }))
        } else {
            is_allowed(key.algorithm()).then_some(None)
        };
        allowed.ok_or_else(|| Kind::Login.because(format!("PubkeyAcceptedAlgorithms rules {name} out")))
    }

    pub(super) async fn offer_from_agent(&mut self, identity: AgentIdentity) -> Result<bool, Failure> {
        let key = identity.public_key().into_owned();
        let name = format!("the agent's {}", crate::known_hosts::fingerprint(&key));
        let hash = self.hash_for(&key, matches!(identity, AgentIdentity::Certificate { .. }), &name).await?;
        let (user, handle) = (&self.attempt.target.user, &mut self.server.handle);
        let Some(agent) = &mut self.agent else { return Ok(false) };
        if let Some(binding) = handle.agent_session_binding().filter(|_| !self.agent_is_bound) {
            self.agent_is_bound = true;
            // Keys that are restricted to some destinations need it. Older agents refuse it.
            let _ = self.waiter.wait(agent.bind_session(binding, false)).await?;
        }
        let answer = match identity {
            AgentIdentity::PublicKey { .. } => {
                self.waiter.wait(handle.authenticate_publickey_with(user, key, hash, agent)).await?
            }
            AgentIdentity::Certificate { certificate, .. } => {
                self.waiter.wait(handle.authenticate_certificate_with(user, certificate, hash, agent)).await?
            }
        };
        let answer =
            answer.map_err(|cause| Kind::Login.because(format!("can't sign with {name}: {cause}")))?;
        self.note(answer, Some(name))
    }

    pub(super) async fn offer_from_file(
        &mut self,
        file: &KeyFile,
        certificate: Option<Certificate>,
    ) -> Result<bool, Failure> {
        let user = &self.attempt.target.user;
        let name = format!(
            "{}{}",
            if certificate.is_some() { "the certificate of " } else { "" },
            file.path.display()
        );
        // No passphrase is asked for a key that the server would refuse anyway.
        if let Some(public) = file.public.clone().filter(|_| file.unlocked().is_none()) {
            let hash = self.hash_for(&public, certificate.is_some(), &name).await?;
            let handle = &mut self.server.handle;
            let answer = match certificate.clone() {
                Some(cert) => {
                    self.waiter
                        .wait(handle.authenticate_certificate_with(user, cert, hash, &mut Decline))
                        .await?
                }
                None => {
                    self.waiter
                        .wait(handle.authenticate_publickey_with(user, public, hash, &mut Decline))
                        .await?
                }
            };
            if let Ok(answer) = answer {
                return self.note(answer, Some(name));
            }
        }
        let private = file.unlock(self.attempt).await?;
        let hash = self.hash_for(private.public_key(), certificate.is_some(), &name).await?;
        let key = PrivateKeyWithHashAlg::new(Arc::clone(&private), hash);
        let handle = &mut self.server.handle;
        let answer = match certificate {
            Some(certificate) => {
                self.waiter.wait(handle.authenticate_openssh_cert(user, key, certificate)).await??
            }
            None => self.waiter.wait(handle.authenticate_publickey_direct(user, key)).await??,
        };
        self.note(answer, Some(name))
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
