use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_effect::{Code, Error};
use garboard_net::{Cluster, Kubeconfig, Source};
use serde_json::{Value, json};

use crate::support::{api_server, assert_fails, inline, kubeconfig, plugin, trusted, watched, whoami};

fn nowhere() -> Value {
    json!({ "server": "https://inner.test", "insecure-skip-tls-verify": true })
}

async fn is_refused(source: Source, code: Code, words: &str) -> Error {
    assert_fails(Cluster::connect(source).await, code, words)
}

#[tokio::test]
async fn the_operators_paths_and_plugins_work_and_their_credentials_are_known() {
    let (server, folder) = (api_server(), tempfile::tempdir().unwrap());
    let (identity, token) = (server.authority().client("on-disk", "us").unwrap(), server.token());
    let (authority, token_line) = (server.authority().pem(), format!("{token}\n"));
    for (name, text) in
        [("ca", &authority), ("crt", &identity.certificate), ("key", &identity.key), ("token", &token_line)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let credential = json!({ "kind": "ExecCredential", "status": { "token": token } });
    let key_data = BASE64_STANDARD.encode(&identity.key);
    let users = [
        (json!({ "client-certificate": "crt", "client-key": "key" }), "on-disk", identity.key.trim()),
        (json!({ "client-certificate": "crt", "client-key-data": key_data }), "on-disk", identity.key.trim()),
        (json!({ "tokenFile": "token" }), "token-admin", token),
        (json!({ "token": token, "as": "someone" }), "someone", token),
        (plugin(&format!("echo '{credential}'")), "token-admin", token),
    ];
    for (user, name, secret) in users {
        let text = kubeconfig(json!({ "server": server.url(), "certificate-authority": "ca" }), user);
        let (source, is_hidden) = watched(trusted(&folder, text));
        let cluster = Cluster::connect(source).await.unwrap();
        assert_eq!(whoami(&cluster).await, name);
        assert!(is_hidden(secret), "{name}");
    }
}

#[tokio::test]
async fn a_file_as_people_save_it_works() {
    let folder = tempfile::tempdir().unwrap();
    let text = api_server().kubeconfig().replace("current-context: bed\n", "\n");
    let text = format!("\u{feff}# ours\n---\n{text}").replace('\n', "\r\n");
    for source in [inline(&text), trusted(&folder, &text)] {
        assert_eq!(whoami(&Cluster::connect(source).await.unwrap()).await, "admin");
    }
}

#[tokio::test]
async fn a_guests_kubeconfig_can_do_nothing_on_this_machine() {
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("ran");
    let users = [
        ("exec", plugin(&format!("touch {}", marker.display()))),
        ("auth-provider", json!({ "auth-provider": { "name": "gcp", "config": {} } })),
        ("tokenFile", json!({ "tokenFile": marker })),
        ("client-key", json!({ "client-key": marker })),
        ("client-certificate", json!({ "client-certificate": marker })),
    ];
    for (key, user) in users {
        is_refused(inline(kubeconfig(nowhere(), user)), Code::Denied, key).await;
    }
    for key in ["certificate-authority", "proxy-url"] {
        let text = kubeconfig(json!({ "server": "https://inner.test", key: marker }), json!({}));
        is_refused(inline(text), Code::Denied, key).await;
    }
    assert!(!marker.exists());
}

#[tokio::test]
async fn a_broken_kubeconfig_is_explained_and_never_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let with_user = |user| kubeconfig(nowhere(), user).to_string();
    let with_server = |url| kubeconfig(json!({ "server": url }), json!({})).to_string();
    let identity =
        |data: &str| with_user(json!({ "client-certificate-data": data, "client-key-data": data }));
    let cases = [
        ("kind: Config\nusers: hunter2\n".into(), "line 2"),
        ("kind: Config\ntoken: \"hunter2\n".into(), "not the YAML"),
        ("hunter2".into(), "not the YAML"),
        (String::new(), "no contexts"),
        (with_user(json!({ "token": "hunter2\nmore" })), "line break"),
        (identity("hunter2!"), "not base64"),
        (identity(&BASE64_STANDARD.encode("-----BEGIN hunter2-----\n")), "in PEM"),
        (with_user(json!({})).replace(r#""user":"u""#, r#""user":"hunter2""#), "names a user"),
        (with_server("https://me:hunter2@inner.test"), "not a URL"),
        (with_server("hunter2"), "not a URL"),
    ];
    for (text, words) in cases {
        is_refused(inline(&text), Code::Invalid, words).await;
        let error = is_refused(trusted(&folder, &text), Code::Invalid, words).await;
        assert!(error.message.contains(folder.path().to_str().unwrap()), "{error}");
    }

    let other = Source { context: Some("prod".into()), ..trusted(&folder, with_user(json!({}))) };
    is_refused(other, Code::Invalid, "no context \"prod\"; set `context` to one of: only").await;
    let absent = Source { kubeconfig: Kubeconfig::Trusted(folder.path().join("absent")), ..inline("") };
    is_refused(absent, Code::Invalid, "No such file").await;
    for (script, words) in
        [("echo hunter2; echo log in >&2; exit 3", ": log in"), ("echo hunter2", "no usable")]
    {
        is_refused(trusted(&folder, with_user(plugin(script))), Code::Failed, words).await;
    }
}
