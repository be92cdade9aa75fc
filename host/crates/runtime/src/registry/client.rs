//! A reference, and the way to its registry.

use std::{net::IpAddr, time::Duration};

use garboard_effect::{Code, Error, OrCode, Result};
use garboard_net::proxy;
use oci_client::{
    Client, Reference, RegistryOperation,
    client::{ClientConfig, ClientProtocol},
    errors::{OciDistributionError as Failure, OciErrorCode},
};

use super::{challenge, credentials::Login};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

/// The registry must be named: a default would send a mistyped reference to a stranger's repository.
pub fn parse(text: &str) -> Result<Reference> {
    let form =
        "write it as oci://REGISTRY/NAME:TAG or oci://REGISTRY/NAME@sha256:DIGEST, with NAME in lower case";
    let names_registry = |rest: &&str| {
        rest.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost")
    };
    let rest = text.strip_prefix("oci://").filter(names_registry);
    let rest = rest.ok_or_else(|| Code::Invalid.with(format!("the reference names no registry: {form}")))?;
    rest.parse().map_err(|cause| Code::Invalid.with(format!("{cause}: {form}")))
}

pub(super) fn is_loopback(registry: &str) -> bool {
    let host = registry.rsplit_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub struct Registry {
    pub client: Client,
    pub login: Login,
    host: String,
    reference: Reference,
    operation: RegistryOperation,
}

impl Registry {
    pub async fn connect(reference: &Reference, operation: RegistryOperation) -> Result<Self> {
        // It fails only if there is one already.
        #[allow(deprecated, reason = "ring is the provider that the rest of the host uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let host = reference.registry().to_owned();
        let mut config = ClientConfig {
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: concat!("garboard/", env!("CARGO_PKG_VERSION")),
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        if is_loopback(&host) {
            config.protocol = ClientProtocol::Http;
            // Plain text must not leave this machine. The client ignores the proxy variables only if it
            // is given a proxy, so it gets one from which every host is exempt.
            config.http_proxy = Some("http://localhost".into());
            config.no_proxy = Some(proxy::EVERY_HOST.into());
        } else {
            let port = host.rsplit_once(':').and_then(|(_, port)| port.parse().ok());
            config.https_proxy = proxy::for_scheme(true);
            config.no_proxy = Some(proxy::exemptions(port.unwrap_or(443)));
        }
        let client = Client::try_from(config)
            .or_code(Code::Invalid, "set up the proxy, and TLS with the system's certificates")?;
        let login = Login::find(&host).await;
        let registry = Self { client, login, host, reference: reference.clone(), operation };
        let greeted = registry.client.auth(reference, &registry.login.auth, operation).await;
        greeted.map_err(|failure| registry.explain(failure))?;
        Ok(registry)
    }

    /// Makes a request, and again if the registry turns out to want a login for it.
    pub async fn ask<T, F: Future<Output = Result<T, Failure>>>(&self, request: impl Fn() -> F) -> Result<T> {
        let Self { client, login, host, reference, operation } = self;
        let mut outcome = request().await;
        let scheme = if is_loopback(host) { "http" } else { "https" };
        if outcome.as_ref().is_err_and(is_refusal)
            && let Some(token) = challenge::answer(scheme, reference, *operation, &login.auth).await
        {
            client.tokens.insert(reference, *operation, token).await;
            outcome = request().await;
        }
        outcome.map_err(|failure| self.explain(failure))
    }

    fn explain(&self, failure: Failure) -> Error {
        let host = &self.host;
        if is_refusal(&failure) {
            let Login { remark, .. } = &self.login;
            return Code::Invalid
                .with(format!("{host} refused access ({remark}): run `docker login {host}`"));
        }
        if has(&failure, &[OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound])
        {
            return Code::Invalid.with(format!(
                "{host} has no such module: check the name and the tag; a digest after `@` is the manifest's, not the .wasm file's"
            ));
        }
        match &failure {
            Failure::RequestError(_)
            | Failure::IoError(_)
            | Failure::ServerError { code: 429 | 500.., .. } => {
                let cause = anyhow::Error::new(failure).root_cause().to_string();
                Code::Unreachable.with(format!(
                    "{host} can't be reached ({cause:.300}); only a pinned module that was fetched before works offline"
                ))
            }
            _ => Code::Invalid.with(format!("{host}: {:.500}", failure.to_string())),
        }
    }
}

fn has(failure: &Failure, codes: &[OciErrorCode]) -> bool {
    matches!(failure, Failure::RegistryError { envelope, .. }
        if envelope.errors.iter().any(|error| codes.contains(&error.code)))
}

fn is_refusal(failure: &Failure) -> bool {
    match failure {
        Failure::UnauthorizedError { .. }
        | Failure::AuthenticationFailure(_)
        | Failure::ServerError { code: 401 | 403, .. } => true,
        Failure::RequestError(error) => {
            error.status().is_some_and(|status| [401, 403].contains(&status.as_u16()))
        }
        _ => has(failure, &[OciErrorCode::Unauthorized, OciErrorCode::Denied]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(["localhost", "localhost:5000", "127.0.0.1:5000", "127.8.0.1"].into_iter().all(is_loopback));
        assert!(
            !["localhost.example.com", "127.0.0.1.example.com:5000", "192.0.2.1:5000"]
                .into_iter()
                .any(is_loopback)
        );
    }

    #[test]
    fn a_reference_names_its_registry() {
        assert_eq!(parse("oci://example.com:5000/team/cni:1.2").unwrap().repository(), "team/cni");
        for text in [
            "oci://cni:1",
            "oci://team/cni",
            "example.com/cni",
            "oci://example.com/CNI",
            "oci://a.b/c@sha256:1",
        ] {
            assert!(parse(text).unwrap_err().message.contains("oci://REGISTRY/NAME:TAG"), "{text}");
        }
    }
}
