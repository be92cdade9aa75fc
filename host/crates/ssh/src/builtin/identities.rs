//! The keys and certificates to offer, from files and from the agent.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::{Algorithm, Certificate, PrivateKey, PublicKey, decode_secret_key};

use crate::failure::{Failure, Kind};
use crate::prompt;
use crate::registry::Registry;
use crate::shared::Attempt;
use crate::target::Login;

const MAX_BYTES: u64 = 1 << 20;

/// Each key is read once, and unlocked once, for all nodes.
pub type KeyFiles = Registry<PathBuf, KeyFile>;

pub struct KeyFile {
    pub path: PathBuf,
    /// Unknown for an encrypted PEM key with no .pub beside it.
    pub public: Option<PublicKey>,
    /// Whether OpenSSH can sign with it where we can't.
    foreign: bool,
    /// `None` unless we can sign with it.
    text: Option<String>,
    private: std::sync::OnceLock<Arc<PrivateKey>>,
    /// The ways of unlocking that have failed: a secret's name, or `None` for the terminal.
    failed: tokio::sync::Mutex<Vec<Option<String>>>,
}

fn read(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)?.take(MAX_BYTES).read_to_string(&mut text)?;
    Ok(text.trim_start_matches('\u{feff}').lines().map(|line| format!("{}\n", line.trim())).collect())
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn is_security_key(key: &PublicKey) -> bool {
    matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256)
}

impl KeyFile {
    fn load(path: &Path) -> io::Result<Self> {
        let public_beside = || PublicKey::from_openssh(read(&beside(path, ".pub")).ok()?.trim()).ok();
        let text = read(path).or_else(|error| public_beside().map(|_| String::new()).ok_or(error))?;
        let private = decode_secret_key(&text, None).ok();
        let public = private.clone().or_else(|| PrivateKey::from_openssh(&text).ok());
        let public = public.map(|key| key.public_key().clone());
        let public = public.or_else(|| PublicKey::from_openssh(text.trim()).ok()).or_else(public_beside);
        let has_private = text.contains("PRIVATE KEY-----") || text.starts_with("PuTTY-User-Key-File");
        if public.is_none() && !text.contains("ENCRYPTED") && !text.starts_with("PuTTY") {
            return Err(io::Error::other("it is not a key of a known kind"));
        }
        // Of PEM's own encryptions, russh reads only the one that ssh-keygen used for RSA keys.
        let readable_pem = text.contains("BEGIN RSA") && text.contains("AES-128-CBC");
        let foreign =
            public.as_ref().is_some_and(is_security_key) || (text.contains("DEK-Info:") && !readable_pem);
        let signs = has_private && !foreign;
        let file = Self {
            path: path.into(),
            public,
            foreign,
            text: signs.then_some(text),
            private: Default::default(),
            failed: Default::default(),
        };
        if let Some(private) = private.filter(|_| signs) {
            file.private.get_or_init(|| private.into());
        }
        Ok(file)
    }

    pub fn unlocked(&self) -> Option<Arc<PrivateKey>> {
        self.private.get().cloned()
    }

    async fn try_passphrase(&self, passphrase: String) -> Option<Arc<PrivateKey>> {
        let text = self.text.clone()?;
        // The key derivation is slow on purpose.
        let key = tokio::task::spawn_blocking(move || decode_secret_key(&text, Some(&passphrase))).await;
        let key = key.ok()?.ok()?;
        Some(self.private.get_or_init(|| key.into()).clone())
    }

    pub async fn unlock(&self, attempt: &Attempt) -> Result<Arc<PrivateKey>, Failure> {
        let Attempt { shared, target, ask, .. } = attempt;
        let mut failed = self.failed.lock().await;
        if let Some(key) = self.unlocked() {
            return Ok(key);
        }
        let path = self.path.display();
        if let Some(name) = &target.login.passphrase {
            if !failed.contains(&target.login.passphrase) {
                if let Some(key) = self.try_passphrase(shared.secret(name).await?).await {
                    return Ok(key);
                }
                failed.push(Some(name.clone()));
            }
            return Err(Kind::Login.because(format!("the secret `{name}` doesn't unlock {path}")));
        }
        let locked = format!("{path} needs its passphrase: add the key to an agent, or set `ssh.passphrase`");
        if target.login.batch || !shared.prompts.available() || failed.contains(&None) {
            return Err(Kind::Login.because(locked));
        }
        if !ask {
            return Err(Kind::WouldAsk.because(locked));
        }
        for _ in 0..prompt::TRIES {
            let Some(passphrase) = shared.prompts.ask(format!("Passphrase for {path}: ")).await else {
                break;
            };
            if let Some(key) = self.try_passphrase(passphrase).await {
                return Ok(key);
            }
        }
        failed.push(None);
        Err(Kind::Login.because(locked))
    }
}

/// One thing to offer to the server.
pub enum Identity {
    File { file: Arc<KeyFile>, certificate: Option<Box<Certificate>> },
    Agent(Box<AgentIdentity>),
}

#[derive(Default)]
pub struct Identities {
    pub list: Vec<Identity>,
    /// Files that were named and are of no use, with the reason.
    pub problems: Vec<String>,
    /// A key that only the system's `ssh` can use.
    pub foreign_key: Option<PathBuf>,
}

impl Identities {
    /// Named keys come before the agent's others, since a server allows only a few tries.
    pub fn gather(login: &Login, key_files: &KeyFiles, mut in_agent: Vec<AgentIdentity>) -> Self {
        let mut found = Self::default();
        let certificate =
            |path: &Path| Certificate::from_openssh(read(path)?.trim()).map_err(io::Error::other);
        let mut named = Vec::new();
        for path in &login.certificates {
            match certificate(path) {
                Ok(certificate) => named.push(certificate),
                Err(cause) => found.problems.push(format!("can't use {}: {cause}", path.display())),
            }
        }
        let (mut certified, mut plain, mut usual) = (Vec::new(), Vec::new(), Vec::new());
        for path in &login.keys {
            let file = match key_files.try_get(path.clone(), || KeyFile::load(path)) {
                Ok(file) => file,
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && login.default_keys => continue,
                Err(cause) => {
                    found.problems.push(format!("can't use {}: {cause}", path.display()));
                    continue;
                }
            };
            let is_this =
                |key: &PublicKey| file.public.as_ref().is_some_and(|own| own.key_data() == key.key_data());
            let mut certificates: Vec<_> =
                named.extract_if(.., |cert| is_this(&cert.public_key().clone().into())).collect();
            certificates.extend(certificate(&beside(path, "-cert.pub")));
            let held: Vec<_> = in_agent.extract_if(.., |identity| is_this(&identity.public_key())).collect();
            let (held_certificates, held_keys): (Vec<_>, Vec<_>) =
                held.into_iter().partition(|identity| matches!(identity, AgentIdentity::Certificate { .. }));
            certified.extend(held_certificates.into_iter().map(|identity| Identity::Agent(identity.into())));

            let by_agent = file.unlocked().is_none() && !held_keys.is_empty();
            let from_file = |certificate: Option<Certificate>| Identity::File {
                file: file.clone(),
                certificate: certificate.map(Box::new),
            };
            if by_agent {
                certified.extend(certificates.into_iter().map(|cert| Identity::Agent(Box::new(cert.into()))));
                plain.extend(held_keys.into_iter().map(|identity| Identity::Agent(identity.into())));
            } else if file.text.is_some() {
                certified.extend(certificates.into_iter().map(Some).map(from_file));
                if login.default_keys { &mut usual } else { &mut plain }.push(from_file(None));
            } else if file.foreign {
                found.foreign_key = Some(path.clone());
            } else {
                found.problems.push(format!("{} has no private key, and no agent holds it", path.display()));
            }
        }
        for certificate in named {
            if in_agent.iter().any(|identity| identity.public_key().key_data() == certificate.public_key()) {
                certified.push(Identity::Agent(Box::new(certificate.into())));
            }
        }
        let others = in_agent.into_iter().filter(|_| !login.identities_only);
        let others = others.map(|identity| Identity::Agent(identity.into()));
        found.list = certified.into_iter().chain(plain).chain(others).chain(usual).collect();
        found
    }
}
