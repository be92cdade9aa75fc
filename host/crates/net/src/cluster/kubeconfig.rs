//! Reading a kubeconfig, and picking one cluster and one user from it.
//!
//! A kubeconfig is mostly credentials, and parsers quote what they stumble on. So errors here are in
//! our own words.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_effect::{Code, Error, OrCode, Result};
use kube::config::{self, AuthInfo, KubeconfigError};
use url::Url;

use super::{Kubeconfig, Source, text};
use crate::dial::Address;
use crate::tls;

const INLINE_LIMIT: usize = 4 << 20;
const URL_LIMIT: usize = 2048;

pub(super) struct Selection {
    pub context: String,
    /// Its authority is inline, so that a file that changes can't lead elsewhere.
    pub cluster: config::Cluster,
    /// In PEM.
    pub authority: Option<Vec<u8>>,
    pub user_name: String,
    pub user: AuthInfo,
    pub namespace: Option<String>,
    pub server: Url,
    pub address: Address,
}

impl Selection {
    /// After an `earlier` selection it stays with that context, and refuses another cluster.
    pub fn read(source: &Source, earlier: Option<&Self>) -> Result<Self> {
        let file = match &source.kubeconfig {
            Kubeconfig::Trusted(path) => {
                // The paths inside become absolute too, and so hold in a loan.
                let path = std::path::absolute(path).or_code(Code::Invalid, "bad path")?;
                config::Kubeconfig::read_from(path).map_err(explain)?
            }
            Kubeconfig::Inline(bytes) => confined(bytes)?,
        };
        let (name, context) = context(&file, source, earlier)?;
        let cluster = file.clusters.into_iter().find(|named| named.name == context.cluster);
        let mut cluster = cluster
            .and_then(|named| named.cluster)
            .ok_or_else(|| Code::Invalid.with("its context names a cluster that isn't in it"))?;
        let user_name = context.user.unwrap_or_default();
        let user = match file.auth_infos.into_iter().find(|named| named.name == user_name) {
            Some(named) => named.auth_info.unwrap_or_default(),
            None if user_name.is_empty() => AuthInfo::default(),
            None => return Err(Code::Invalid.with("its context names a user that isn't in it")),
        };

        let authority = data_or_file(&serde_json::json!(cluster), "certificate-authority")?;
        cluster.certificate_authority = None;
        cluster.certificate_authority_data = authority.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
        let server = source.server.as_ref().or(cluster.server.as_ref());
        let server = server_url(server.ok_or_else(|| Code::Invalid.with("its cluster has no server"))?)?;
        cluster.server = Some(server.as_str().trim_end_matches('/').to_owned());
        cluster.proxy_url.take_if(|url| url.is_empty());
        cluster.tls_server_name.take_if(|name| name.is_empty());
        let address = Address::of(&server)?;
        let namespace = earlier.map_or(context.namespace, |earlier| earlier.namespace.clone());
        let selection =
            Self { context: name, cluster, authority, user_name, user, namespace, address, server };
        match earlier {
            Some(earlier) if !selection.is_same_cluster(earlier) => {
                Err(Code::Conflict.with("it now names another cluster"))
            }
            _ => Ok(selection),
        }
    }

    /// A URL alone doesn't say: a forwarded port or a rebuilt cluster has the URL of the one before it.
    fn is_same_cluster(&self, other: &Self) -> bool {
        let way = |it: &Self| {
            let is_insecure = it.cluster.insecure_skip_tls_verify == Some(true);
            (it.cluster.server.clone(), it.cluster.proxy_url.clone(), it.tls_name().to_owned(), is_insecure)
        };
        way(self) == way(other)
            && match (&self.authority, &other.authority) {
                (Some(ours), Some(theirs)) => ours == theirs || tls::share_an_authority(ours, theirs),
                (ours, theirs) => ours == theirs,
            }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.authority == other.authority && fields(&self.user) == fields(&other.user)
    }

    /// The name that the server's certificate must hold.
    pub fn tls_name(&self) -> &str {
        self.cluster.tls_server_name.as_deref().unwrap_or(&self.address.host)
    }

    /// A kubeconfig with nothing but `cluster`, `user` and this namespace.
    pub fn kubeconfig(&self, cluster: &config::Cluster, user: &serde_json::Value) -> serde_json::Value {
        const NAME: &str = "garboard";
        let context = serde_json::json!({ "cluster": NAME, "user": NAME, "namespace": self.namespace });
        serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": NAME,
            "contexts": [{ "name": NAME, "context": context }],
            "clusters": [{ "name": NAME, "cluster": cluster }],
            "users": [{ "name": NAME, "user": user }],
        })
    }
}

fn context(
    file: &config::Kubeconfig,
    source: &Source,
    earlier: Option<&Selection>,
) -> Result<(String, config::Context)> {
    let is_operators = matches!(source.kubeconfig, Kubeconfig::Trusted(_));
    let named = |name: &String| file.contexts.iter().find(|named| &named.name == name);
    let found = match (&source.context, earlier, file.contexts.as_slice()) {
        (_, _, []) => return Err(Code::Invalid.with("it has no contexts")),
        (Some(name), _, _) => named(name),
        (None, _, [only]) => Some(only),
        (None, Some(earlier), _) => named(&earlier.context),
        (None, None, _) if is_operators => return Err(several_contexts(file)),
        (None, None, _) => file.current_context.as_ref().and_then(named),
    };
    found.and_then(|named| Some((named.name.clone(), named.context.clone()?))).ok_or_else(|| {
        Code::Invalid.with(match (&source.context, earlier) {
            (_, Some(_)) => "it no longer has the context that was chosen".into(),
            (Some(name), _) if is_operators => {
                format!("it has no context {name:?}; set `context` to one of: {}", context_names(file))
            }
            (Some(name), _) => format!("it has no context {name:?}"),
            (None, _) => "its current-context is not set to one of its contexts".into(),
        })
    })
}

pub(super) fn check_one_context(path: &Path) -> Result<()> {
    // A pipe can be read only once.
    match path.is_file().then(|| config::Kubeconfig::read_from(path)) {
        Some(Ok(file)) if file.contexts.len() > 1 => Err(several_contexts(&file)),
        _ => Ok(()),
    }
}

/// `current-context` is whatever its owner last worked on, in any terminal.
fn several_contexts(file: &config::Kubeconfig) -> Error {
    Code::Invalid.with(format!(
        "it has several contexts, so the environment must say which cluster is meant; \
         set `context` under `kubernetes` to one of: {}",
        context_names(file)
    ))
}

fn context_names(file: &config::Kubeconfig) -> String {
    Vec::from_iter(file.contexts.iter().map(|named| named.name.as_str())).join(", ")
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

/// What `NAME-data` holds in base64, or else the file that `NAME` names.
pub(super) fn data_or_file(fields: &serde_json::Value, name: &str) -> Result<Option<Vec<u8>>> {
    if let Some(data) = text(fields, &format!("{name}-data")) {
        let decoded = BASE64_STANDARD.decode(String::from_iter(data.split_ascii_whitespace()));
        return decoded.map(Some).map_err(|_| Code::Invalid.with(format!("its {name}-data is not base64")));
    }
    text(fields, name)
        .map(|path| std::fs::read(path).or_code(Code::Invalid, format!("can't read {path}")))
        .transpose()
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
    Code::Invalid.with(match error {
        KubeconfigError::ReadConfig(cause, _) => format!("can't read it: {cause}"),
        KubeconfigError::Parse(error) => match error.location() {
            Some(location) => format!("line {}: this is not the YAML of a kubeconfig", location.line()),
            None => "it is not the YAML of a kubeconfig".into(),
        },
        // The rest hold no text from the file.
        other => other.to_string(),
    })
}
