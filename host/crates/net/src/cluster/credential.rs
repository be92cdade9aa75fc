//! What a kubeconfig's user shows to the server, chosen in client-go's order.

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_effect::{Code, Error, OrCode, Result};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::kubeconfig::{self, Selection};
use super::{Source, oidc, plugin, text};

/// Files of tokens and certificates are rotated while they are in use.
const REREAD_AFTER: SignedDuration = SignedDuration::from_secs(50);

/// It has no `Debug`, since it is secret.
#[derive(Default)]
pub(super) struct Credential {
    pub token: Option<String>,
    /// A user and a password, as basic authentication writes them.
    pub basic: Option<String>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub expires: Option<Timestamp>,
}

impl Credential {
    /// `old` has expired or been refused. It stands in for files that have since been removed.
    pub async fn obtain(source: &Source, selection: &Selection, old: Option<&Self>) -> Result<Self> {
        let (user, fields) = (&selection.user, kubeconfig::fields(&selection.user));
        let field = |name: &str| text(&fields, name);
        let hide = |secret: &[u8]| (source.on_secret)(secret.trim_ascii());
        ["token", "password", "client-key-data"]
            .into_iter()
            .filter_map(field)
            .for_each(|it| hide(it.as_bytes()));

        // As with kubectl, nothing secret goes over plain HTTP.
        if !selection.address.secure {
            return Ok(Self::default());
        }
        let mut new = Self { token: field("token").map(Into::into), ..Self::default() };
        if let Some(path) = field("tokenFile") {
            let read = std::fs::read_to_string(path).or_code(Code::Invalid, format!("can't read {path}"));
            let spare = old.and_then(|old| old.token.clone()).or(new.token);
            new.token = Some(match read {
                Ok(text) if text.trim().is_empty() => spare.unwrap_or_default(),
                read => read.or_else(|error| spare.ok_or(error))?,
            });
        }
        if let Some(name) = field("username") {
            new.basic =
                Some(BASE64_STANDARD.encode(format!("{name}:{}", field("password").unwrap_or_default())));
        }
        new.identity = match (identity(&fields), old) {
            (Err(_), Some(old)) => old.identity.clone(),
            (read, _) => read?,
        };
        if ["tokenFile", "client-certificate", "client-key"].into_iter().any(|name| field(name).is_some()) {
            new.expires = Some(Timestamp::now() + REREAD_AFTER);
        }

        match (&user.auth_provider, &user.exec) {
            _ if new.token.is_some() || new.basic.is_some() => {}
            (Some(provider), _) => {
                let old = old.and_then(|old| old.token.as_deref());
                let (token, expires) = oidc::id_token(source, selection, provider, old).await?;
                (new.token, new.expires) = (Some(token), expires);
            }
            (None, Some(exec)) if new.identity.is_none() => {
                new = source
                    .stop
                    .run_until_cancelled(plugin::run(exec, selection))
                    .await
                    .ok_or_else(Error::stopped)??;
            }
            (None, _) => {}
        }
        new.token = new.token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        new.token.iter().chain(&new.basic).for_each(|secret| hide(secret.as_bytes()));
        new.identity.iter().for_each(|(_, key)| hide(key));
        Ok(new)
    }

    /// Whether the server would see no difference.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.token, &self.basic, &self.identity) == (&other.token, &other.basic, &other.identity)
    }

    /// With those that impersonate another user.
    pub fn headers(&self, user: &AuthInfo) -> Result<HeaderMap> {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
        let mut headers = HeaderMap::new();
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        if let Some(text) = bearer.or_else(|| self.basic.as_ref().map(|pair| format!("Basic {pair}"))) {
            let mut value = HeaderValue::try_from(text).map_err(|_| {
                Code::Invalid.with("its token holds a line break or another control character")
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut impersonate = |what: &str, value: &str| {
            let name = HeaderName::try_from(format!("impersonate-{what}")).ok();
            let added = name
                .zip(HeaderValue::try_from(value).ok())
                .map(|(name, value)| headers.try_append(name, value));
            added
                .and_then(Result::ok)
                .map(drop)
                .ok_or_else(|| Code::Invalid.with("its user can't be written as headers"))
        };
        for (what, value) in [("user", &user.impersonate), ("uid", &user.impersonate_uid)] {
            value.iter().filter(|value| !value.is_empty()).try_for_each(|value| impersonate(what, value))?;
        }
        user.impersonate_groups.iter().flatten().try_for_each(|group| impersonate("group", group))?;
        for (key, values) in user.impersonate_user_extra.iter().flatten() {
            let what = format!("extra-{}", utf8_percent_encode(key, ESCAPED));
            values.iter().try_for_each(|value| impersonate(&what, value))?;
        }
        Ok(headers)
    }
}

fn identity(user: &serde_json::Value) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
    let Some(certificate) = kubeconfig::data_or_file(user, "client-certificate")? else { return Ok(None) };
    let key = kubeconfig::data_or_file(user, "client-key")?;
    Ok(Some((certificate, key.ok_or_else(|| Code::Invalid.with("it has no client-key"))?)))
}
