//! Decides whether a host's key is the right one.

mod file;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use file::File;
pub use file::{Entry, Marker};

use crate::failure::{Failure, Kind};
use crate::pattern;
use crate::target::Trust;

/// The parsed files. One is read again only when something else has changed it.
#[derive(Default)]
pub struct KnownHosts(Mutex<Files>);

type Files = HashMap<PathBuf, File>;

/// What the files say about one host.
#[derive(Default)]
pub struct Known {
    pub keys: Vec<Arc<Entry>>,
    /// Listed without the port. They can vouch for a key, and say nothing against one.
    portless_keys: Vec<Arc<Entry>>,
    authorities: Vec<Arc<Entry>>,
    revoked: Vec<Arc<Entry>>,
    /// For any host at all.
    files_have_authority: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Trusted,
    New,
    /// Says why. The operator may overrule it.
    Refused(String),
    /// Says why. Nobody may overrule it.
    Barred(String),
}

pub fn fingerprint(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

impl KnownHosts {
    pub fn lookup(&self, trust: &Trust) -> Result<Known, Failure> {
        lookup(&mut self.0.lock(), trust)
    }

    /// Whether `ssh` may accept a key that it has no entry for. Left to itself, it would take an
    /// uncertified key from a host that has an authority.
    pub fn may_be_new(&self, trust: &Trust) -> Result<bool, Failure> {
        let known = self.lookup(trust)?;
        Ok(trust.accept_new
            && !known.has_authority()
            && !(trust.name_is_unsure && known.files_have_authority))
    }

    /// Records a new key, if the policy allows one, and returns a note about it. `hint` ends the
    /// message of a refusal.
    pub fn admit(
        &self,
        trust: &Trust,
        offer: &PublicKeyOrCertificate,
        hint: &str,
    ) -> Result<Option<String>, Failure> {
        // One lock covers looking and adding, so two connections can't each add a different key.
        let mut files = self.0.lock();
        let key = offer.public_key();
        let (name, offered) = (&trust.name, format!("{} {}", key.algorithm(), fingerprint(&key)));
        let refusal = match lookup(&mut files, trust)?.judge(trust, offer) {
            Verdict::Trusted => return Ok(None),
            Verdict::New if trust.accept_new => {
                let Some(path) = trust.user_files.first().filter(|path| *path != "/dev/null") else {
                    return Ok(None);
                };
                let added = files.entry(path.clone()).or_default().append(path, trust, &key);
                let path = path.display();
                return Ok(Some(match added {
                    Ok(()) => format!("added the host key of {name} to {path} ({offered})"),
                    Err(cause) => format!(
                        "accepted the host key of {name} ({offered}), but can't add it to {path}: {cause}"
                    ),
                }));
            }
            Verdict::New => {
                let file =
                    trust.user_files.first().map_or("known_hosts".into(), |path| path.to_string_lossy());
                format!("{name} is not in {file}, and host keys are strict. It offers {offered}. {hint}")
            }
            Verdict::Refused(why) => format!("{why}. It offers {offered}. {hint}"),
            Verdict::Barred(why) => why,
        };
        Err(Kind::HostKey.because(refusal))
    }

    /// Makes `key` the host's only key in the user's files.
    pub fn replace(&self, trust: &Trust, key: &PublicKey) -> Result<(), String> {
        let mut files = self.0.lock();
        if trust.user_files.is_empty() {
            return Err("UserKnownHostsFile is `none`; set `ssh.known_hosts`".into());
        }
        for (index, path) in trust.user_files.iter().enumerate() {
            files.remove(path);
            let rewritten = file::rewrite(path, trust, (index == 0).then_some(key));
            rewritten.map_err(|cause| format!("rewrite {}: {cause}", path.display()))?;
        }
        Ok(())
    }
}

fn lookup(files: &mut Files, trust: &Trust) -> Result<Known, Failure> {
    let mut known = Known::default();
    for path in trust.user_files.iter().chain(&trust.global_files) {
        // To take such a file as empty would be to accept any key.
        let unreadable = |cause| Kind::HostKey.because(format!("can't read {}: {cause}", path.display()));
        for entry in files.entry(path.clone()).or_default().entries(path).map_err(unreadable)? {
            known.files_have_authority |= entry.marker == Marker::Authority;
            let exact = entry.names(&trust.name);
            if exact || (trust.name != trust.principal && entry.names(&trust.principal)) {
                let list = match entry.marker {
                    Marker::None if exact => &mut known.keys,
                    Marker::None => &mut known.portless_keys,
                    Marker::Authority => &mut known.authorities,
                    Marker::Revoked => &mut known.revoked,
                };
                list.push(entry.clone());
            }
        }
    }
    Ok(known)
}

impl Known {
    pub fn has_authority(&self) -> bool {
        !self.authorities.is_empty()
    }

    /// Whether a key of this type is on record, so that the host should be asked for it first.
    pub fn has_type(&self, algorithm: &Algorithm) -> bool {
        let name = if matches!(algorithm, Algorithm::Rsa { .. }) { "ssh-rsa" } else { algorithm.as_str() };
        let keys = if self.keys.is_empty() { &self.portless_keys } else { &self.keys };
        keys.iter().any(|entry| entry.algorithm == name)
    }

    pub fn judge(&self, trust: &Trust, offer: &PublicKeyOrCertificate) -> Verdict {
        let name = &trust.name;
        let key = offer.public_key();
        let signer = offer.certificate().map(|cert| PublicKey::from(cert.signature_key().clone()));
        if let Some(entry) = find(&self.revoked, &key).or_else(|| find(&self.revoked, signer.as_ref()?)) {
            return Verdict::Barred(format!(
                "the host key of {name} is revoked by {entry}; give the host a new key"
            ));
        }
        if trust.is_too_short(&key) {
            return Verdict::Barred(format!(
                "the RSA host key of {name} is shorter than RequiredRSASize, {} bits; give the host a new key",
                trust.least_rsa_bits
            ));
        }
        let vouching = if self.keys.is_empty() { &self.portless_keys } else { &self.keys };
        if find(vouching, &key).is_some() {
            return Verdict::Trusted;
        }
        let authority = signer.and_then(|signer| find(&self.authorities, &signer));
        if let (Some(certificate), Some(authority)) = (offer.certificate(), authority) {
            return match flaw(certificate, trust) {
                None => Verdict::Trusted,
                Some(flaw) => Verdict::Refused(format!(
                    "the certificate of {name}, from the authority at {authority}, {flaw}"
                )),
            };
        }
        let same_type = self.keys.iter().find(|entry| entry.algorithm == key.algorithm().as_str());
        match same_type.or(self.keys.first()) {
            Some(entry) => Verdict::Refused(format!(
                "the host key of {name} has changed: {entry} has {} {}",
                entry.algorithm,
                entry.fingerprint()
            )),
            None => self.authorities.first().map_or(Verdict::New, |authority| {
                Verdict::Refused(format!(
                    "the host key of {name} is not certified by the authority that {authority} names for it"
                ))
            }),
        }
    }
}

fn find<'a>(entries: &'a [Arc<Entry>], key: &PublicKey) -> Option<&'a Arc<Entry>> {
    let blob = key.to_bytes().ok()?;
    entries.iter().find(|entry| entry.key == blob)
}

fn flaw(certificate: &Certificate, trust: &Trust) -> Option<String> {
    let (principals, host) = (certificate.valid_principals(), &trust.principal);
    let signature = certificate.signature().algorithm();
    let is_sha1 = signature == (Algorithm::Rsa { hash: None });
    let flaw = if !certificate.cert_type().is_host() {
        "is not a host certificate"
    } else if !pattern::allows(trust.signatures.as_deref(), signature.as_str(), !is_sha1) {
        return Some(format!("is signed with {signature}, which CASignatureAlgorithms doesn't allow"));
    } else if certificate.verify_signature().is_err() {
        "has a bad signature"
    } else if certificate.validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)]).is_err() {
        "has expired or is not yet valid"
    } else if !certificate.critical_options().is_empty() {
        "has critical options"
    } else if !principals.is_empty() && !principals.iter().any(|name| pattern::matches(name, host)) {
        return Some(format!("doesn't name {host}"));
    } else {
        return None;
    };
    Some(flaw.into())
}
