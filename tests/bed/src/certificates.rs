//! A throwaway certificate authority.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;

/// A name in every server's certificate that no resolver knows, so only a tunnel can reach it.
pub const INNER_NAME: &str = "inner.garboard.test";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate()?;
        // Two authorities with one name would look like a forgery, and not like strangers.
        let id = hex::encode(params.key_identifier(&key));
        params.distinguished_name.push(DnType::CommonName, format!("test authority {id:.16}"));
        Ok(Self(CertifiedIssuer::self_signed(params, key)?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For `127.0.0.1`, `localhost` and [`INNER_NAME`].
    pub fn server(&self) -> Result<Identity> {
        self.sign(CertificateParams::new(["127.0.0.1", "localhost", INNER_NAME].map(String::from))?)
    }

    /// For a user in a group, as Kubernetes reads them.
    pub fn client(&self, user: &str, group: &str) -> Result<Identity> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, group);
        self.sign(params)
    }

    fn sign(&self, params: CertificateParams) -> Result<Identity> {
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }

    pub(crate) fn roots(&self) -> Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone())?;
        Ok(Arc::new(roots))
    }
}

#[allow(deprecated, reason = "ring is the provider that the host uses")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
