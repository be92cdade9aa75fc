//! The few things that stages read in an X.509 certificate.

use std::time::{SystemTime, UNIX_EPOCH};

use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{Decode, Encode},
};

use crate::prelude::*;

/// In DER.
#[derive(PartialEq)]
pub struct Certificate(pub Vec<u8>);

impl Certificate {
    /// The first in the text.
    pub fn from_pem(pem: &str) -> Result<Self> {
        let body = pem.split("-----").nth(2).unwrap_or_default();
        Ok(Self(Value::from(body.split_whitespace().collect::<String>()).decode_base64()?.into_bytes()?))
    }

    /// The digest of its public key, by which a joining node knows the cluster's CA.
    pub fn key_hash(&self) -> Result<String> {
        let key = self.parse().and_then(|it| it.tbs_certificate().subject_public_key_info().to_der().ok());
        let key = key.context("the cluster's CA is not an X.509 certificate")?;
        Ok(format!("sha256:{}", documents::digest(key)))
    }

    pub fn end(&self) -> Option<SystemTime> {
        Some(UNIX_EPOCH + self.parse()?.tbs_certificate().validity().not_after.to_unix_duration())
    }

    /// `Raw` also takes what RFC 5280 forbids and Go accepts, such as an overlong serial number.
    fn parse(&self) -> Option<CertificateInner<Raw>> {
        CertificateInner::from_der(&self.0).ok()
    }
}
