//! Offering keys and certificates, from files and from the agent.

use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{SendError, Signer};

use super::{Login, patiently};
use crate::builtin::identities::KeyFile;
use crate::failure::{Failure, Kind};

impl Login<'_> {
    pub(super) async fn list_agent(&mut self) -> Vec<AgentIdentity> {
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

    async fn hash_for(&self, key: &PublicKey) -> Result<Option<HashAlg>, Failure> {
        if !key.algorithm().is_rsa() {
            return Ok(None);
        }
        Ok(Some(self.server.handle.best_supported_rsa_hash().await?.flatten().unwrap_or(HashAlg::Sha256)))
    }

    pub(super) async fn offer_from_agent(&mut self, identity: AgentIdentity) -> Result<bool, Failure> {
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

    pub(super) async fn offer_from_file(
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
