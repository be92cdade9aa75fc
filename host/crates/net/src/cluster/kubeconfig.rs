//! Reading a kubeconfig, and picking one cluster and one user from it.
//!
//! A kubeconfig is mostly credentials, and parsers quote what they stumble on. So errors here are in
//! our own words.

use garboard_effect::{Code, Error, OrCode, Result};
use kube::config::{self, AuthInfo, KubeconfigError, LoadDataError};
use url::Url;

use super::{Kubeconfig, Source};
use crate::dial::Address;

const INLINE_LIMIT: usize = 4 << 20;
const URL_LIMIT: usize = 2048;

pub(super) struct Selection {
    pub cluster: config::Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
    pub server: Url,
    pub address: Address,
}

impl Selection {
    pub fn read(source: &Source) -> Result<Self> {
        let file = match &source.kubeconfig {
            Kubeconfig::Trusted(path) => {
                // The paths inside become absolute too, and so hold in a loan.
                let path = std::path::absolute(path).or_code(Code::Invalid, "bad path")?;
                config::Kubeconfig::read_from(path).map_err(explain)?
            }
            Kubeconfig::Inline(bytes) => confined(bytes)?,
        };
        let context = context(&file, source)?;
        let cluster = file.clusters.into_iter().find(|named| named.name == context.cluster);
        let mut cluster = cluster
            .and_then(|named| named.cluster)
            .ok_or_else(|| Code::Invalid.with("its context names a cluster that isn't in it"))?;
        let user = match context.user.filter(|name| !name.is_empty()) {
            None => None,
            Some(name) => {
                let user = file.auth_infos.into_iter().find(|named| named.name == name);
                user.ok_or_else(|| Code::Invalid.with("its context names a user that isn't in it"))?.auth_info
            }
        };
        let mut user = user.unwrap_or_default();
        settle_token(&mut user)?;

        let server = source.server.as_ref().or(cluster.server.as_ref());
        let server = server_url(server.ok_or_else(|| Code::Invalid.with("its cluster has no server"))?)?;
        cluster.server = Some(server.as_str().trim_end_matches('/').to_owned());
        cluster.proxy_url.take_if(|url| url.is_empty());
        cluster.tls_server_name.take_if(|name| name.is_empty());
        Ok(Self { cluster, user, namespace: context.namespace, address: Address::of(&server)?, server })
    }

    /// The name that the server's certificate must hold.
    pub fn tls_name(&self) -> &str {
        self.cluster.tls_server_name.as_deref().unwrap_or(&self.address.host)
    }

    /// A kubeconfig with nothing but this user and `cluster`.
    pub fn kubeconfig(&self, cluster: &config::Cluster) -> serde_json::Value {
        const NAME: &str = "garboard";
        let context = serde_json::json!({ "cluster": NAME, "user": NAME, "namespace": self.namespace });
        serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "contexts": [{ "name": NAME, "context": context }],
            "clusters": [{ "name": NAME, "cluster": cluster }],
            "users": [{ "name": NAME, "user": self.user }],
        })
    }
}

fn context(file: &config::Kubeconfig, source: &Source) -> Result<config::Context> {
    let current = file.current_context.as_ref().filter(|name| !name.is_empty());
    let found = match (source.context.as_ref().or(current), file.contexts.as_slice()) {
        (_, []) => return Err(Code::Invalid.with("it has no contexts")),
        (None, [only]) => Some(only),
        (None, _) => None,
        (Some(name), all) => all.iter().find(|named| &named.name == name),
    };
    found.and_then(|named| named.context.clone()).ok_or_else(|| {
        let mut message = match &source.context {
            Some(name) => format!("it has no context {name:?}"),
            None => "its current-context is not set to one of its contexts".into(),
        };
        if let Kubeconfig::Trusted(_) = source.kubeconfig {
            let names: Vec<_> = file.contexts.iter().map(|named| named.name.as_str()).collect();
            message += &format!("; set `context` to one of: {}", names.join(", "));
        }
        Code::Invalid.with(message)
    })
}

fn server_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| {
        let bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
        bare && url.as_str().len() <= URL_LIMIT && Address::of(url).is_ok()
    });
    url.ok_or_else(|| Code::Invalid.with("the server is not a URL such as https://192.0.2.10:6443"))
}

/// The user's fields as a kubeconfig spells them, secrets included.
pub(super) fn fields(user: &AuthInfo) -> serde_json::Value {
    serde_json::to_value(user).unwrap_or_default()
}

/// The client would send a token file's last line break, and panics on a token that can't be a header.
fn settle_token(user: &mut AuthInfo) -> Result<()> {
    let mut token = fields(user)["token"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
    if let (None, Some(path)) = (&token, &user.token_file) {
        let text = std::fs::read_to_string(path).or_code(Code::Invalid, format!("can't read {path}"))?;
        // A file that needs no trimming stays a file, and is read again when it is rotated.
        token = (text.trim() != text).then_some(text);
    }
    let token = token.as_deref().map(str::trim);
    if token.is_some_and(|token| token.contains(char::is_control)) {
        return Err(Code::Invalid.with("its token holds a line break or another control character"));
    }
    user.token = token.map(Into::into);
    Ok(())
}

/// Parses a guest's kubeconfig, which may do nothing on this machine but name a server.
fn confined(bytes: &[u8]) -> Result<config::Kubeconfig> {
    if bytes.len() > INLINE_LIMIT {
        return Err(Code::Limit.with(format!("it is larger than {INLINE_LIMIT} bytes")));
    }
    let text = str::from_utf8(bytes).map_err(|_| Code::Invalid.with("it is not UTF-8 text"))?;
    let mut file = config::Kubeconfig::from_yaml(text).map_err(explain)?;
    let mut keys = Vec::new();
    // Keys that we don't know are dropped, since a program that borrows the kubeconfig might know them.
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        keys.push(("certificate-authority", cluster.certificate_authority.is_some()));
        keys.push(("proxy-url", cluster.proxy_url.is_some()));
        cluster.other.clear();
        cluster.extensions = None;
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        keys.push(("client-certificate", user.client_certificate.is_some()));
        keys.push(("client-key", user.client_key.is_some()));
        keys.push(("tokenFile", user.token_file.is_some()));
        keys.push(("exec", user.exec.is_some()));
        keys.push(("auth-provider", user.auth_provider.is_some()));
        user.other.clear();
        user.extensions = None;
    }
    match keys.into_iter().find(|(_, present)| *present) {
        None => Ok(file),
        Some((key, _)) => Err(Code::Denied.with(format!(
            "`{key}` would act on this machine: give the credentials inline, or name the file \
             as `kubernetes.kubeconfig` in the environment"
        ))),
    }
}

pub(super) fn explain(error: KubeconfigError) -> Error {
    let load = |subject: &str, error: LoadDataError| match error {
        LoadDataError::ReadFile(cause, path) => format!("can't read {}: {cause}", path.display()),
        LoadDataError::DecodeBase64(_) => format!("its {subject}-data is not base64"),
        LoadDataError::NoBase64DataOrFile => format!("it has no {subject}"),
    };
    Code::Invalid.with(match error {
        KubeconfigError::ReadConfig(cause, _) => format!("can't read it: {cause}"),
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("line {}: this is not the YAML of a kubeconfig", location.line()),
            None => "it is not the YAML of a kubeconfig".into(),
        },
        KubeconfigError::LoadCertificateAuthority(error) => load("certificate-authority", error),
        KubeconfigError::LoadClientCertificate(error) => load("client-certificate", error),
        KubeconfigError::LoadClientKey(error) => load("client-key", error),
        KubeconfigError::ParseCertificates(_) => "its certificate authority is not PEM".into(),
        KubeconfigError::ParseProxyUrl(_) => "proxy-url or HTTPS_PROXY is not a URL".into(),
        // The rest hold no text from the file but the names that `Selection` has checked.
        other => other.to_string(),
    })
}
