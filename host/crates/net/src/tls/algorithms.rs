//! The signatures that we verify: ring's, and those of P-521 keys, which Go's programs take too.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use rsa::sha2::{Digest, Sha256, Sha384, Sha512};
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};

use super::PROVIDER;

static P521_ALL: [&dyn SignatureVerificationAlgorithm; 3] = [&P521::Sha512, &P521::Sha384, &P521::Sha256];

pub(super) static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    let ring = PROVIDER.signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: [ring.all, &P521_ALL].concat().leak(),
        mapping: [ring.mapping, &[(SignatureScheme::ECDSA_NISTP521_SHA512, &P521_ALL[..1])]].concat().leak(),
    }
});

#[derive(Debug)]
enum P521 {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for P521 {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let digest = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        let verify =
            || VerifyingKey::from_sec1_bytes(key)?.verify_prehash(&digest, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}
