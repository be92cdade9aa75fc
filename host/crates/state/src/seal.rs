//! Secrets at rest.
//!
//! A sealed value is a format byte, a salt, a nonce, and the text under ChaCha20-Poly1305.

use std::num::NonZeroU32;

use garboard_effect::{Code, OrCode, Result};
use parking_lot::Mutex;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{SHA256, digest},
    pbkdf2,
    rand::{SecureRandom, SystemRandom},
};

const FORMAT: u8 = 1;
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

type Salt = [u8; 16];

struct Derived {
    key_digest: Vec<u8>,
    salt: Salt,
    cipher: LessSafeKey,
}

static DERIVED: Mutex<Vec<Derived>> = Mutex::new(Vec::new());

/// Encrypts `text` under `key`, which may be a passphrase. It opens only with the same `context`,
/// such as its namespace and key, so that values can't be swapped.
///
/// The first use of a key in a process computes for about a fifth of a second; later ones are quick.
pub fn seal(key: &[u8], context: &str, text: &[u8]) -> Result<Vec<u8>> {
    let (salt, cipher) = derive(key, None)?;
    let nonce: [u8; NONCE_LEN] = random()?;
    let mut body = text.to_vec();
    cipher
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut body)
        .or_code(Code::Failed, "encrypting a secret")?;
    Ok([&[FORMAT][..], &salt, &nonce, &body].concat())
}

/// Undoes [`seal`]. A wrong key or context is `invalid`, with a message that its caller puts a name before.
pub fn unseal(key: &[u8], context: &str, sealed: &[u8]) -> Result<Vec<u8>> {
    let refuse = |why: &str| Code::Invalid.with(format!("it {why}"));
    let cut_short = || refuse("is cut short; restore the state's values.json from a backup");
    let (&format, rest) = sealed.split_first().ok_or_else(cut_short)?;
    if format > FORMAT {
        return Err(refuse(&format!(
            "has format {format}, from a newer Garboard, and this one reads format {FORMAT}; upgrade Garboard"
        )));
    }
    let (salt, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (nonce, body) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (_, cipher) = derive(key, Some(*salt))?;
    let mut body = body.to_vec();
    match cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut body) {
        Ok(text) => Ok(text.to_vec()),
        Err(_) => Err(refuse(
            "does not open: `state_key` is not the key that it was stored with, or the value was altered; \
             set `state_key` to the original key",
        )),
    }
}

/// Without a salt, one that this key was already derived with serves, or else a new one.
fn derive(key: &[u8], salt: Option<Salt>) -> Result<(Salt, LessSafeKey)> {
    if key.is_empty() {
        return Err(Code::Invalid.with("`state_key` is empty; give it a secret that holds a passphrase"));
    }
    let key_digest = digest(&SHA256, key).as_ref().to_vec();
    let mut derived = DERIVED.lock();
    let fits = |old: &&Derived| old.key_digest == key_digest && salt.is_none_or(|salt| salt == old.salt);
    if let Some(old) = derived.iter().find(fits) {
        return Ok((old.salt, old.cipher.clone()));
    }
    let salt = salt.map_or_else(random, Ok)?;
    let mut bytes = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, key, &mut bytes);
    let cipher = LessSafeKey::new(
        UnboundKey::new(&CHACHA20_POLY1305, &bytes).or_code(Code::Failed, "deriving a key")?,
    );
    derived.push(Derived { key_digest, salt, cipher: cipher.clone() });
    Ok((salt, cipher))
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).or_code(Code::Failed, "asking the system for random bytes")?;
    Ok(bytes)
}
