//! The issuer is a stand-in that takes each refresh token once. The API server's tokens stand for its ID tokens.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use futures::future::join_all;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::sshd::output_of;
use garboard_bed::tools;
use garboard_effect::Code;
use garboard_net::Cluster;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::loan::borrow;
use crate::support::*;

const USER: &str = "system:serviceaccount:default:signed-in";

fn expired() -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1000}"#))
}

fn valid() -> String {
    // Another test may have made it.
    let _ = api_server().kubectl(&["create", "serviceaccount", "signed-in"]);
    api_server().kubectl(&["create", "token", "signed-in"]).unwrap().trim().into()
}

/// It wants the client's secret in the form, and gives these ID tokens in turn.
fn issuer(id_tokens: Vec<String>) -> HttpServer {
    let (identity, used) = (api_server().authority().server().unwrap(), AtomicUsize::new(0));
    let server = HttpServer::start_tls(&identity, None, move |request| {
        if request.target == "/.well-known/openid-configuration" {
            let endpoint = format!("https://{}/token", request.header("host").unwrap());
            return Reply::ok(json!({ "token_endpoint": endpoint }).to_string());
        }
        let form: HashMap<_, _> = url::form_urlencoded::parse(&request.body).into_owned().collect();
        let number = used.load(SeqCst);
        let is_ours = form.get("client_secret").is_some_and(|secret| secret == "hunter2 & more");
        let (status, body) = if is_ours && form["refresh_token"] == format!("hunter2-{number}") {
            let next = format!("hunter2-{}", used.fetch_add(1, SeqCst) + 1);
            (200, json!({ "access_token": "unused", "id_token": id_tokens[number], "refresh_token": next }))
        } else {
            (400, json!({ "error": "invalid_grant" }))
        };
        Reply::status(status, body.to_string()).header("content-type", "application/json")
    });
    server.unwrap()
}

fn signed_in(issuer: &HttpServer, id_token: &str, refresh_token: &str) -> Value {
    let config = json!({
        "idp-issuer-url": issuer.url("/"),
        "idp-certificate-authority-data": BASE64_STANDARD.encode(api_server().authority().pem()),
        "client-id": "kubernetes",
        "client-secret": "hunter2 & more",
        "id-token": id_token,
        "refresh-token": refresh_token,
    });
    kubeconfig_at(api_server(), json!({ "auth-provider": { "name": "oidc", "config": config } }))
}

fn kubectl(folder: &TempDir, line: &str) -> String {
    let mut command = Command::new(tools::find("kubectl").unwrap());
    command.env_clear().env("HOME", folder.path()).env("KUBECONFIG", folder.path().join("kubeconfig"));
    output_of(command.args(line.split(' '))).unwrap()
}

#[tokio::test]
async fn a_refresh_changes_only_the_tokens_and_kubectl_goes_on_from_them() {
    let (folder, token) = (tempfile::tempdir().unwrap(), valid());
    let issuer = issuer(vec![token.clone(), token.clone()]);
    let mut text = signed_in(&issuer, &expired(), "hunter2-0");
    for name in ["no", "0123", "1e3", "~", "1_000", "2001-01-01"] {
        let user =
            json!({ "name": name, "user": { "tokenFile": format!("beside/{name}"), "username": name } });
        text["users"].as_array_mut().unwrap().push(user);
    }
    let (source, is_hidden) = watched(trusted(&folder, text));
    let before = kubectl(&folder, "config view --raw");

    let cluster = Cluster::connect(source).await.unwrap();
    assert_eq!(whoami(&cluster).await, USER);
    assert!(is_hidden(&token) && is_hidden("hunter2-1"));
    let after = before.replace(&expired(), &token).replace("hunter2-0", "hunter2-1");
    assert_eq!(kubectl(&folder, "config view --raw"), after);

    kubectl(&folder, &format!("config set-credentials u --auth-provider-arg=id-token={}", expired()));
    assert!(kubectl(&folder, "auth whoami").contains(USER));
}

#[tokio::test]
async fn a_refused_token_is_refreshed_once_with_the_refresh_token_that_the_file_has_by_then() {
    let (folder, issuer) = (tempfile::tempdir().unwrap(), issuer(vec![valid()]));
    let cluster =
        Cluster::connect(trusted(&folder, signed_in(&issuer, "revoked", "hunter2-spent"))).await.unwrap();
    trusted(&folder, signed_in(&issuer, "revoked", "hunter2-0"));
    assert_eq!(join_all((0..100).map(|_| whoami(&cluster))).await, [USER; 100]);
}

#[tokio::test]
async fn a_program_borrows_the_id_token_and_never_the_refresh_token() {
    let (folder, issuer) = (tempfile::tempdir().unwrap(), issuer(vec![valid()]));
    let cluster =
        Cluster::connect(trusted(&folder, signed_in(&issuer, &expired(), "hunter2-0"))).await.unwrap();
    let loan = cluster.lend().await.unwrap();
    assert!(!fs::read_to_string(loan.path()).unwrap().contains("hunter2"));
    assert!(borrow(&loan, "kubectl", "auth whoami").await.contains(USER));
}

#[tokio::test]
async fn a_refresh_that_fails_says_to_log_in_and_leaves_the_file() {
    let (folder, issuer) = (tempfile::tempdir().unwrap(), issuer(Vec::new()));
    for (refresh_token, words) in
        [("hunter2-spent", "(invalid_grant); log in again"), ("", "no refresh-token")]
    {
        let text = signed_in(&issuer, &expired(), refresh_token).to_string();
        assert_fails(Cluster::connect(trusted(&folder, &text)).await, Code::Failed, words);
        assert_eq!(fs::read_to_string(folder.path().join("kubeconfig")).unwrap(), text);
    }
}
