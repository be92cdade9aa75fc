//! Lets a replay recognise private text that the workflow itself supplies, without the recording holding it.
//!
//! Whatever can do that can also check a guess. So a fingerprint is salted, slow to compute and short,
//! and is never made of what only a node or a server holds.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ring::pbkdf2;

/// Part of the recording's format, as is the length.
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();
const BYTES: usize = 4;

#[derive(Clone)]
pub struct Fingerprints {
    environment: String,
    /// Many nodes get the same content.
    made: Arc<Mutex<HashMap<String, Arc<OnceLock<String>>>>>,
}

impl Fingerprints {
    pub fn new(environment: &str) -> Self {
        Self { environment: environment.into(), made: Arc::default() }
    }

    /// Of the text with this digest, at this place. It blocks.
    pub fn of(&self, place: &str, sha256: &str) -> String {
        // Not random, so that recording an unchanged site gives the same file.
        let salt = format!("garboard recording\n{}\n{place}", self.environment);
        let made = self.made.lock().entry(format!("{salt}\n{sha256}")).or_default().clone();
        let stretch = || {
            let mut bytes = [0; BYTES];
            pbkdf2::derive(
                pbkdf2::PBKDF2_HMAC_SHA256,
                ROUNDS,
                salt.as_bytes(),
                sha256.as_bytes(),
                &mut bytes,
            );
            hex::encode(bytes)
        };
        made.get_or_init(stretch).clone()
    }

    /// A secret's marker needs no hiding, and so stands for itself.
    pub fn of_content(&self, path: &str, content: &[u8]) -> String {
        match super::marker::is_marker(content) {
            true => String::from_utf8_lossy(content).into_owned(),
            false => self.of(path, &garboard_shell::sha256(content)),
        }
    }
}
