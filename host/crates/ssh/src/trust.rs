//! Accepting a node's new host key on the operator's word.

use std::path::PathBuf;
use std::time::Duration;

use garboard_effect::{Code, Result};
use russh::keys::PublicKeyOrCertificate;

use crate::candidates::Candidate;
use crate::failure::{Failure, Kind};
use crate::known_hosts::{Verdict, fingerprint};
use crate::shared::Attempt;
use crate::target::Trust;
use crate::{SshLink, system};

/// The key that a node offers, beside what known_hosts held for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostKey {
    pub algorithm: String,
    /// `SHA256:…`, as `ssh-keygen -l` prints it.
    pub fingerprint: String,
    pub known: Vec<KnownKey>,
    /// Whether known_hosts vouched for the offered key already.
    pub trusted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnownKey {
    pub algorithm: String,
    pub fingerprint: String,
    pub file: PathBuf,
    pub line: usize,
}

impl SshLink {
    /// The key that the node offers now. It does not log in, and changes nothing.
    pub async fn host_key(&self) -> Result<HostKey> {
        let (trust, offer) = self.offer().await?;
        self.compare(&trust, &offer)
    }

    /// Makes the key that the node offers now its only one in known_hosts, unless it is trusted
    /// already, and returns how things stood before. A key with another fingerprint is `denied`, as a
    /// revoked key always is. It does not log in to the node.
    pub async fn trust(&self, expected: &str) -> Result<HostKey> {
        let name = &self.candidates.name;
        let (trust, offer) = self.offer().await?;
        let before = self.compare(&trust, &offer)?;
        let digest = |text: &str| text.trim().trim_start_matches("SHA256:").trim_end_matches('=').to_owned();
        if digest(expected) != digest(&before.fingerprint) {
            let HostKey { algorithm, fingerprint, .. } = before;
            return Err(Code::Denied.with(format!(
                "{name} offers the {algorithm} key {fingerprint}, not {expected}; nothing was changed"
            )));
        }
        if !before.trusted {
            let replaced = self.candidates.shared.known_hosts.replace(&trust, &offer.public_key());
            replaced.map_err(|cause| Code::Failed.with(format!("{name}: {cause}")))?;
        }
        Ok(before)
    }

    fn compare(&self, trust: &Trust, offer: &PublicKeyOrCertificate) -> Result<HostKey> {
        let candidates = &self.candidates;
        let known =
            candidates.shared.known_hosts.lookup(trust).map_err(|failure| candidates.fatal(&failure))?;
        let verdict = known.judge(trust, offer);
        if let Verdict::Barred(why) = verdict {
            return Err(candidates.fatal(&Kind::HostKey.because(why)));
        }
        let keys = known.keys.iter().map(|entry| KnownKey {
            algorithm: entry.algorithm.clone(),
            fingerprint: entry.fingerprint(),
            file: entry.file.to_path_buf(),
            line: entry.line,
        });
        Ok(HostKey {
            algorithm: offer.public_key().algorithm().to_string(),
            fingerprint: fingerprint(&offer.public_key()),
            known: keys.collect(),
            trusted: verdict == Verdict::Trusted,
        })
    }

    async fn offer(&self) -> Result<(Trust, PublicKeyOrCertificate)> {
        let candidates = &self.candidates;
        let mut failures = Vec::new();
        for candidate in candidates.order() {
            let attempt = candidates.attempt(&candidate, true).await?;
            match self.offer_by(&candidate, &attempt).await {
                Ok(offer) => return Ok(offer),
                Err(failure) if matches!(failure.kind, Kind::HostKey | Kind::Invalid) => {
                    return Err(candidates.fatal(&failure));
                }
                Err(failure) => failures.push((attempt.target.to_string(), failure)),
            }
        }
        Err(candidates.unreachable(&failures, Duration::ZERO))
    }

    async fn offer_by(
        &self,
        candidate: &Candidate,
        attempt: &Attempt,
    ) -> Result<(Trust, PublicKeyOrCertificate), Failure> {
        let (candidates, target) = (&self.candidates, &attempt.target);
        if !candidates.wants_system(target)? {
            match candidates.builtin.offered_key(attempt).await {
                Err(failure) if candidates.may_hand_over(&failure) => {}
                offer => return Ok((target.trust.clone(), offer?)),
            }
        }
        let invocation = candidates.invocation(candidate, target)?;
        let (name, key) = system::offered_key(attempt, &invocation).await?;
        Ok((Trust { name, ..target.trust.clone() }, key.into()))
    }
}
