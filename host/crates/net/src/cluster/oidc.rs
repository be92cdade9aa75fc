//! `auth-provider: oidc`: refreshing its ID token.
//!
//! An issuer may take each refresh token only once. So, as with kubectl, the kubeconfig is where the
//! tokens live: it is read before each refresh, and written after it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use garboard_effect::{Code, Exchange, OrCode, Result};
use jiff::Timestamp;
use kube::config::{self, AuthProviderConfig};
use serde_json::{Value as Json, json};
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::kubeconfig::{self, Selection};
use super::{Kubeconfig, Source, text};
use crate::http::send;

/// A token counts as expired this early, since clocks differ.
const MARGIN_SECONDS: i64 = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const ANSWER_LIMIT: usize = 1 << 20;
const SECRETS: [&str; 3] = ["id-token", "refresh-token", "client-secret"];

static REFRESHING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A token other than `spent`, and when to replace it.
pub(super) async fn id_token(
    source: &Source,
    selection: &Selection,
    provider: &AuthProviderConfig,
    spent: Option<&str>,
) -> Result<(String, Option<Timestamp>)> {
    let (Kubeconfig::Trusted(path), "oidc") = (&source.kubeconfig, &*provider.name) else {
        return Err(
            Code::Invalid.with("as for kubectl, its auth-provider must be `oidc`; use an `exec` plugin")
        );
    };
    let _alone = REFRESHING.lock().await;
    let stored = Stored { path, user: &selection.user_name, provider };
    let settings = json!(stored.read().map_or_else(|_| provider.config.clone(), |(_, found)| found.config));
    let hide = |secret: &str| (source.on_secret)(secret.as_bytes());
    SECRETS.iter().filter_map(|name| text(&settings, name)).for_each(hide);

    let token = text(&settings, "id-token");
    let is_good =
        |token: &&str| Some(*token) != spent && expiry(token).is_none_or(|end| end > Timestamp::now());
    if let Some(token) = token.filter(is_good) {
        return Ok((token.into(), expiry(token)));
    }
    let refresh_token = text(&settings, "refresh-token").ok_or_else(|| {
        Code::Failed.with("its id-token is no longer valid, and it has no refresh-token; log in again")
    })?;
    let unsaved = |error: garboard_effect::Error| error.context("a refreshed id-token can't be saved");
    stored.read().and_then(|_| stored.open()).map_err(unsaved)?;

    let answer = refresh(&settings, refresh_token).await;
    let answer = answer
        .map_err(|error| Code::Failed.with(format!("can't refresh its id-token: {}", error.message)))?;
    let given = [("id-token", "id_token"), ("refresh-token", "refresh_token")];
    let given: Vec<_> =
        given.into_iter().filter_map(|(ours, its)| Some((ours, text(&answer, its)?))).collect();
    given.iter().map(|(_, secret)| *secret).chain(text(&answer, "access_token")).for_each(hide);
    stored.save(&given).await.map_err(unsaved)?;
    let token = text(&answer, "id_token").ok_or_else(|| {
        Code::Failed.with("the issuer gave no id_token; log in again, with the scope `openid`")
    })?;
    Ok((token.into(), expiry(token)))
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Json>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second((seconds as i64).saturating_sub(MARGIN_SECONDS)).ok()
}

async fn refresh(settings: &Json, refresh_token: &str) -> Result<Json> {
    let required = |name| text(settings, name).ok_or_else(|| Code::Invalid.with(format!("it has no {name}")));
    let (issuer, client) = (required("idp-issuer-url")?, required("client-id")?);
    let trust = kubeconfig::data_or_file(settings, "idp-certificate-authority")?;
    let ask = async |method: &str, url: &str, headers, body: String| {
        let answer = send(Exchange {
            method: method.into(),
            url: Url::parse(url).or_code(Code::Invalid, "the issuer's URL")?,
            headers,
            body: body.into(),
            dialer: None,
            timeout: TIMEOUT,
            trust: trust.clone(),
            insecure: false,
            client_certificate: None,
            body_limit: Some(ANSWER_LIMIT),
        });
        answer
            .await
            .map(|answer| (answer.status, serde_json::from_slice::<Json>(&answer.body).unwrap_or_default()))
    };
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let (status, found) = ask("GET", &discovery, Vec::new(), String::new()).await?;
    let endpoint = text(&found, "token_endpoint").ok_or_else(|| {
        Code::Failed.with(format!("the issuer answered {status}, and named no token_endpoint"))
    })?;

    // Some issuers want the client's name and secret in a header, and others in the form.
    let secret = text(settings, "client-secret");
    let [name, password] =
        [Some(client), secret].map(|it| String::from_iter(byte_serialize(it.unwrap_or_default().as_bytes())));
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{password}")));
    let form = |more: &[(&str, Option<&str>)]| {
        Serializer::new(String::new())
            .extend_pairs([("grant_type", "refresh_token"), ("refresh_token", refresh_token)])
            .extend_pairs(more.iter().filter_map(|(name, value)| Some((name, (*value)?))))
            .finish()
    };
    let kind = ("content-type".to_owned(), b"application/x-www-form-urlencoded".to_vec());
    let mut answer =
        ask("POST", endpoint, vec![kind.clone(), ("authorization".into(), basic.into())], form(&[])).await?;
    if answer.0 != 200 {
        let in_form = form(&[("client_id", Some(client)), ("client_secret", secret)]);
        answer = ask("POST", endpoint, vec![kind], in_form).await?;
    }
    match answer {
        (200, tokens) => Ok(tokens),
        (status, refusal) => {
            let reason = text(&refusal, "error").map(|code| format!(" ({code:.60})")).unwrap_or_default();
            Err(Code::Failed.with(format!("the issuer answered {status}{reason}; log in again")))
        }
    }
}

/// A user's provider, in the kubeconfig as it is now.
struct Stored<'a> {
    path: &'a Path,
    user: &'a str,
    provider: &'a AuthProviderConfig,
}

impl Stored<'_> {
    /// The whole file, with its paths as they are written, and the provider in it.
    fn read(&self) -> Result<(config::Kubeconfig, AuthProviderConfig)> {
        // A pipe can be read only once.
        if !self.path.is_file() {
            return Err(Code::Failed.with("the kubeconfig is not a file"));
        }
        let text = fs::read_to_string(self.path).or_code(Code::Failed, "reading the kubeconfig")?;
        let mut file = config::Kubeconfig::from_yaml(&text).map_err(kubeconfig::explain)?;
        let found = self.find(&mut file)?.clone();
        Ok((file, found))
    }

    fn find<'a>(&self, file: &'a mut config::Kubeconfig) -> Result<&'a mut AuthProviderConfig> {
        let user = file.auth_infos.iter_mut().find(|named| named.name == self.user);
        let found = user.and_then(|named| named.auth_info.as_mut()?.auth_provider.as_mut());
        let is_same = |found: &&mut AuthProviderConfig| {
            ["idp-issuer-url", "client-id"]
                .iter()
                .all(|key| found.config.get(*key) == self.provider.config.get(*key))
        };
        found.filter(is_same).ok_or_else(|| Code::Failed.with("the kubeconfig no longer has this user"))
    }

    /// It is written in place, as by kubectl, so it keeps its owner, its mode and its links.
    fn open(&self) -> Result<File> {
        File::options().write(true).open(self.path).or_code(Code::Failed, "writing the kubeconfig")
    }

    async fn save(&self, tokens: &[(&str, &str)]) -> Result<()> {
        let _lock = Lock::take(self.path).await;
        let (mut whole, _) = self.read()?;
        self.find(&mut whole)?
            .config
            .extend(tokens.iter().map(|(name, token)| ((*name).into(), (*token).into())));
        let text = serde_saphyr::to_string(&json!(whole))
            .map_err(|_| Code::Failed.with("it can't be written as YAML"))?;
        overwrite(&self.open()?, text.into_bytes()).or_code(Code::Failed, "writing the kubeconfig")
    }
}

/// The file first grows by blank lines, so a full disk stops this before any of the old text is lost.
fn overwrite(file: &File, mut text: Vec<u8>) -> io::Result<()> {
    let (old, new) = (file.metadata()?.len(), text.len() as u64);
    file.write_all_at(&vec![b'\n'; new.saturating_sub(old) as usize], old)?;
    file.sync_all()?;
    text.resize(old.max(new) as usize, b'\n');
    file.write_all_at(&text, 0)?;
    file.set_len(new)?;
    file.sync_all()
}

/// The file by which kubectl keeps other writers out.
struct Lock(PathBuf);

impl Lock {
    /// Gives up soon: the lock may be a dead program's, and new tokens must not be lost to that.
    async fn take(kubeconfig: &Path) -> Option<Self> {
        let path = kubeconfig.with_added_extension("lock");
        for _ in 0..40 {
            match File::create_new(&path) {
                Ok(_) => return Some(Self(path)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                Err(_) => break,
            }
        }
        None
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
