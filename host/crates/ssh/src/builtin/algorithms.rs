//! What we offer in the key exchange: quick ones first, and no CBC or SHA-1.

use russh::keys::{Algorithm, EcdsaCurve, HashAlg};
use russh::{Preferred, cipher, kex, mac};

use crate::known_hosts::Known;
use crate::pattern;
use crate::target::Algorithms;

const KEX: [kex::Name; 10] = [
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_G16_SHA512,
    kex::DH_GEX_SHA256,
    kex::DH_G18_SHA512,
];
const EXTENSIONS: [kex::Name; 2] =
    [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];
const CIPHERS: [cipher::Name; 6] = [
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];
const MACS: [mac::Name; 4] = [mac::HMAC_SHA256_ETM, mac::HMAC_SHA512_ETM, mac::HMAC_SHA256, mac::HMAC_SHA512];
const HOST_KEYS: [Algorithm; 6] = [
    Algorithm::Ed25519,
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP384 },
    Algorithm::Ecdsa { curve: EcdsaCurve::NistP521 },
    Algorithm::Rsa { hash: Some(HashAlg::Sha512) },
    Algorithm::Rsa { hash: Some(HashAlg::Sha256) },
];

/// ssh_config narrows our lists. What it adds is left to the system's `ssh`, which gets its turn
/// when we have nothing in common with the server.
fn allows(list: &Option<String>, name: &str) -> bool {
    pattern::allows(list.as_deref(), name, true)
}

fn narrowed<T: AsRef<str> + Clone>(ours: &[T], list: &Option<String>) -> Vec<T> {
    ours.iter().filter(|name| allows(list, name.as_ref())).cloned().collect()
}

pub fn preferred(lists: &Algorithms, known: &Known) -> Preferred {
    let mut keys = HOST_KEYS.to_vec();
    keys.sort_by_key(|algorithm| !known.has_type(algorithm));
    let mut certificates = keys.clone();
    certificates.retain(|key| known.has_authority() && allows(&lists.host_keys, &key.to_certificate_type()));
    Preferred {
        kex: [narrowed(&KEX, &lists.kex), EXTENSIONS.into()].concat().into(),
        key: narrowed(&keys, &lists.host_keys).into(),
        host_key_certificates: certificates.into(),
        cipher: narrowed(&CIPHERS, &lists.ciphers).into(),
        mac: narrowed(&MACS, &lists.macs).into(),
        ..Preferred::DEFAULT
    }
}
