//! Client certificates and their keys, in the forms that Go's programs take.

use std::sync::Arc;

use der::asn1::AnyRef;
use der::{Decode, Encode, Tagged};
use garboard_effect::{Code, Result};
use p521::ecdsa::signature::Signer as _;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{DecodePrivateKey, EncodePublicKey};
use rsa::sha2::Sha256;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::{CertifiedKey, Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};

use super::{PROVIDER, certificates, without_bom};

/// rustls would check the pair with a parser that refuses X.509 version 1, which API servers accept.
pub(super) fn certified(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey> {
    let chain = certificates(certificate, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(without_bom(key))
        .map_err(|_| Code::Invalid.with("the client key is not an unencrypted private key in PEM"))?;
    let key = signing_key(key.secret_der()).ok_or_else(|| {
        Code::Invalid
            .with("the client key is damaged, or is not RSA, Ed25519, or ECDSA on P-256, P-384 or P-521")
    })?;
    let own = public_key(&chain[0]).ok_or_else(|| Code::Invalid.with("the client certificate is damaged"))?;
    if key.public_key().is_some_and(|public| *public != *own) {
        return Err(Code::Invalid.with("can't use the client certificate with its key: they are not a pair"));
    }
    Ok(CertifiedKey::new(chain, key))
}

/// A certificate's SubjectPublicKeyInfo, whatever its version.
pub(super) fn public_key(certificate: &[u8]) -> Option<Vec<u8>> {
    let parts = Vec::<AnyRef>::from_der(certificate).ok()?;
    let fields: Vec<AnyRef> = parts.first()?.decode_as().ok()?;
    // It follows the version, if there is one, the serial number, the algorithm, the issuer, the dates and the subject.
    fields.iter().filter(|field| !field.tag().is_context_specific()).nth(5)?.to_der().ok()
}

/// As in Go, the key's own bytes say what form it has, and not its PEM label.
fn signing_key(der: &[u8]) -> Option<Arc<dyn SigningKey>> {
    if let Ok(key) = PROVIDER.key_provider.load_private_key(PrivateKeyDer::try_from(der).ok()?.clone_key()) {
        return Some(key);
    }
    let p521 = p521::SecretKey::from_pkcs8_der(der).ok().or_else(|| p521::SecretKey::from_sec1_der(der).ok());
    let rsa =
        || rsa::PrivateKey::from_pkcs8_der(der).ok().or_else(|| rsa::PrivateKey::from_pkcs1_der(der).ok());
    Some(Arc::new(p521.map(RareKey::P521).or_else(|| rsa().map(RareKey::Rsa))?))
}

/// The keys that ring doesn't sign with.
#[derive(Clone)]
enum RareKey {
    P521(p521::SecretKey),
    /// Under 2,048 bits, or over 4,096.
    Rsa(rsa::PrivateKey),
}

impl std::fmt::Debug for RareKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.scheme().fmt(f)
    }
}

impl SigningKey for RareKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.scheme()).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        let document = match self {
            Self::P521(key) => key.public_key().to_public_key_der(),
            Self::Rsa(key) => rsa::PublicKey::from(key).to_public_key_der(),
        };
        Some(document.ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        match self {
            Self::P521(_) => SignatureAlgorithm::ECDSA,
            Self::Rsa(_) => SignatureAlgorithm::RSA,
        }
    }
}

impl Signer for RareKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        let signature = match self {
            Self::P521(key) => {
                let signed = p521::ecdsa::SigningKey::from(key).try_sign(message);
                signed.ok().map(|signature: p521::ecdsa::DerSignature| signature.as_bytes().to_vec())
            }
            Self::Rsa(key) => key.pss_sign::<Sha256>(message).ok(),
        };
        signature.ok_or_else(|| rustls::Error::General("can't sign with the client key".into()))
    }

    fn scheme(&self) -> SignatureScheme {
        match self {
            Self::P521(_) => SignatureScheme::ECDSA_NISTP521_SHA512,
            Self::Rsa(_) => SignatureScheme::RSA_PSS_SHA256,
        }
    }
}
