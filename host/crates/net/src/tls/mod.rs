//! TLS settings for HTTP requests and the API server.

mod algorithms;
mod key;

use std::sync::{Arc, LazyLock};

use garboard_effect::{Code, OrCode, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::SingleCertAndKey;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use self::algorithms::ALGORITHMS;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(ring::default_provider()));

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

pub(crate) fn client_config(
    trust: Option<&[u8]>,
    insecure: bool,
    identity: Option<&(Vec<u8>, Vec<u8>)>,
) -> Result<Arc<ClientConfig>> {
    let mut given = Vec::new();
    let roots = match trust {
        _ if insecure => None,
        None => Some(SYSTEM_ROOTS.clone()),
        Some(pem) => {
            given = certificates(pem, "the certificate authority")?;
            let mut roots = RootCertStore::empty();
            if let (0, _) = roots.add_parsable_certificates(given.iter().cloned()) {
                return Err(Code::Invalid.with("every certificate to trust is damaged"));
            }
            Some(Arc::new(roots))
        }
    };
    let verifier = Arc::new(Verifier { roots, given });
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
    let builder = builder
        .or_code(Code::Failed, "can't set TLS up")?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let Some((certificate, key)) = identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
    let identity = SingleCertAndKey::from(key::certified(certificate, key)?);
    Ok(Arc::new(builder.with_client_cert_resolver(Arc::new(identity))))
}

/// Whether two bundles of authorities have a key in common, as they do while one is rotated or renewed.
pub(crate) fn share_an_authority(one: &[u8], other: &[u8]) -> bool {
    let keys = |pem| -> Vec<_> {
        certificates(pem, "").iter().flatten().filter_map(|it| key::public_key(it)).collect()
    };
    let known = keys(one);
    keys(other).iter().any(|key| known.contains(key))
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

fn certificates(pem: &[u8], subject: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| Code::Invalid.with(format!("{subject} is not one or more certificates in PEM")))
}

#[derive(Debug)]
struct Verifier {
    /// With none, any certificate is accepted.
    roots: Option<Arc<RootCertStore>>,
    given: Vec<CertificateDer<'static>>,
}

impl Verifier {
    /// rustls can't check a signature by an X.509 version 1 certificate. Only an insecure connection gets this far with one.
    fn passes_unread(&self, certificate: &CertificateDer<'_>) -> bool {
        self.roots.is_none() && ParsedCertificate::try_from(certificate).is_err()
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(leaf)?;
        let algorithms = ALGORITHMS.all;
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, algorithms) {
            // `openssl req -x509` marks a self-signed certificate as an authority, and rustls, having
            // checked its dates, refuses that in a server. Like Go, we take the very one we were given,
            // whoever signed it.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::Other(_) | CertificateError::UnknownIssuer,
            )) if self.given.iter().any(|given| given == leaf) => {}
            verdict => verdict?,
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.passes_unread(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &ALGORITHMS)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.passes_unread(certificate) {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
