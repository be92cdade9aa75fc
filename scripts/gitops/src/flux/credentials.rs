//! The Secrets that Flux needs before it can read anything from Git.

use garboard_sdk::prelude::*;

use super::{
    cluster::{secret, secret_key},
    flags,
};
use crate::{
    forgejo::Api,
    settings::{Flux, Settings},
};

/// Flux reads every key whose name ends so.
pub const AGE_KEY: &str = "garboard.agekey";

/// Sets these keys, and leaves the others. An apply would remove those that `kubectl apply` put there.
fn write(flux: &Flux, name: &str, kind: &str, data: &Json) -> Result<bool> {
    if secret(flux, name).get()?.is_some() {
        return secret(flux, name).merge_patch(&json!({ "data": data }));
    }
    let metadata = json!({ "name": name, "namespace": flux.namespace });
    kubectl::apply(
        &json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data }),
    )
}

pub fn write_age_key(settings: &Settings) -> Result<()> {
    let Settings { flux, age, .. } = settings;
    write(flux, &flux.age_secret, "Opaque", &json!({ AGE_KEY: age.key.base64()? })).map(drop)
}

/// Gives the GitRepository today's token and certificate authority, and says whether it lacked one.
pub fn write_git_login(settings: &Settings, source: &Json) -> Result<bool> {
    let Settings { flux, forgejo, .. } = settings;
    let Some(name) = source["spec"]["secretRef"]["name"].as_str() else { return Ok(false) };
    let old = secret(flux, name).get()?.unwrap_or_default();
    let is_bearer = old["data"].get("bearerToken").is_some()
        || flags::value_of(flux, "with-bearer-token").is_some_and(|value| value == "true");
    let key = if is_bearer { "bearerToken" } else { "password" };
    let mut data = json!({ key: forgejo.token.base64()? });
    let has_token = secret_key(&old, key)?.map_or(Ok(false), |token| token.equals(&forgejo.token))?;
    if !has_token && !is_bearer {
        data["username"] = Value::from(Api::new(forgejo)?.login()?).base64()?.into_text()?.into();
    }
    if let Some(path) = &forgejo.ca_file {
        data["ca.crt"] = Value::from(File::local(path).read_existing()?).base64()?.into_text()?.into();
    }
    write(flux, name, "Opaque", &data)
}

/// What `--registry-creds` asks for, in the spelling of `flux bootstrap`.
pub fn write_pull_secret(flux: &Flux) -> Result<()> {
    let [name, login, registry] =
        ["image-pull-secret", "registry-creds", "registry"].map(|flag| flags::value_of(flux, flag));
    let (Some(name), Some(login)) = (name, login) else { return Ok(()) };
    let (user, password) = login.split_once(':').context("`--registry-creds` needs USER:PASSWORD")?;
    let auth = Value::from(login.as_str()).base64()?.into_text()?;
    let registry = registry.unwrap_or_else(|| flags::REGISTRY.into());
    let [registry, user, password] = [registry.as_str(), user, password].map(Json::from);
    let entry = format!(r#"{{"username":{user},"password":{password},"auth":"{auth}"}}"#);
    let config = Value::from(format!(r#"{{"auths":{{{registry}:{entry}}}}}"#)).base64()?.into_text()?;
    write(flux, &name, "kubernetes.io/dockerconfigjson", &json!({ ".dockerconfigjson": config })).map(drop)
}
