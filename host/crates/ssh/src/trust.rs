//! Looking at a node's host key, and accepting a new one on the operator's word.

use std::path::PathBuf;
use std::time::Duration;

use garboard_effect::{Code, Result};
use russh::keys::PublicKeyOrCertificate;

use crate::builtin::Attempt;
use crate::candidates::Candidate;
use crate::failure::{Failure, Kind};
use crate::known_hosts::{Verdict, fingerprint};
use crate::target::{Target, Trust};
use crate::{SshLink, system};

/// The key that a node offers, beside what known_hosts held for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostKey {
    /// The node's name in known_hosts.
    pub host: String,
    pub algorithm: String,
    /// `SHA256:…`, as `ssh-keygen -l` prints it.
    pub fingerprint: String,
    pub known: Vec<KnownKey>,
    /// Whether known_hosts vouched for the offered key already.
    pub trusted: bool,
    /// Where a new key goes.
    pub file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KnownKey {
    pub algorithm: String,
    pub fingerprint: String,
    pub file: PathBuf,
    pub line: usize,
}

/// `garboard trust` is for nodes, and a jump host need not be one.
pub fn jump_cure(hop: &Target) -> String {
    let file = hop.trust.user_files.first().map_or("known_hosts".into(), |path| path.to_string_lossy());
    let remove = shlex::try_join(["ssh-keygen", "-f", &file, "-R", &hop.trust.name]).unwrap_or_default();
    format!("If that is the jump host's own key, run `{remove}`, then accept it with `ssh`")
}

impl SshLink {
    /// Fetches the node's key without logging in to the node or recording that key. A revoked key
    /// is `denied`.
    pub async fn host_key(&self) -> Result<HostKey> {
        let (trust, offer) = self.offer().await?;
        self.compare(&trust, &offer)
    }

    /// Makes the key that the node offers now its only one in known_hosts, unless it is trusted
    /// already, and returns how things stood before. With a `fingerprint`, any other key is `denied`.
    pub async fn trust(&self, fingerprint: Option<&str>) -> Result<HostKey> {
        let name = &self.candidates.name;
        let (trust, offer) = self.offer().await?;
        let before = self.compare(&trust, &offer)?;
        let digest = |text: &str| text.trim().trim_start_matches("SHA256:").trim_end_matches('=').to_owned();
        if let Some(expected) = fingerprint.filter(|expected| digest(expected) != digest(&before.fingerprint))
        {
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
        if let Verdict::Revoked(why) = verdict {
            return Err(candidates.fatal(&Kind::HostKey.because(why)));
        }
        let keys = known.keys.iter().map(|entry| KnownKey {
            algorithm: entry.algorithm.clone(),
            fingerprint: entry.fingerprint(),
            file: entry.file.to_path_buf(),
            line: entry.line,
        });
        Ok(HostKey {
            host: trust.name.clone(),
            algorithm: offer.public_key().algorithm().to_string(),
            fingerprint: fingerprint(&offer.public_key()),
            known: keys.collect(),
            trusted: verdict == Verdict::Trusted,
            file: trust.user_files.first().cloned(),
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
            match attempt.offered_key().await {
                Err(failure) if candidates.may_hand_over(&failure) => {}
                offer => return Ok((target.trust.clone(), offer?)),
            }
        }
        let (name, key) = system::offered_key(attempt, &candidates.invocation(candidate, target)?).await?;
        Ok((Trust { name, ..target.trust.clone() }, key.into()))
    }
}
