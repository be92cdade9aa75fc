use std::fs;

use futures::future::join_all;
use garboard_bed::certificates::Authority;
use garboard_effect::Code;
use garboard_net::{Cluster, Source};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A plugin that gives each of these statuses in turn, and then fails.
fn giving(folder: &TempDir, statuses: &[Value]) -> Source {
    for (status, number) in statuses.iter().zip(1..) {
        fs::write(folder.path().join(number.to_string()), json!({ "status": status }).to_string()).unwrap();
    }
    let script = format!("cd '{}' && echo >> runs && cat $(wc -l < runs)", folder.path().display());
    trusted(folder, kubeconfig_at(api_server(), plugin(&script)))
}

fn runs(folder: &TempDir) -> usize {
    fs::read(folder.path().join("runs")).unwrap().len()
}

fn certificate(authority: &Authority, user: &str) -> Value {
    let identity = authority.client(user, "us").unwrap();
    json!({ "clientCertificateData": identity.certificate, "clientKeyData": identity.key })
}

#[tokio::test]
async fn a_plugins_certificate_is_renewed_once_when_it_ends() {
    let (folder, authority) = (tempfile::tempdir().unwrap(), api_server().authority());
    let (mut first, second) = (certificate(authority, "first"), certificate(authority, "second"));
    first["expirationTimestamp"] = json!(Timestamp::now() + SignedDuration::from_secs(3));
    let (source, is_hidden) = watched(giving(&folder, &[first, second.clone()]));
    let cluster = Cluster::connect(source).await.unwrap();
    assert_eq!(whoami(&cluster).await, "first");
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    assert_eq!(join_all((0..100).map(|_| whoami(&cluster))).await, ["second"; 100]);
    assert_eq!(runs(&folder), 2);
    assert!(is_hidden(second["clientKeyData"].as_str().unwrap()));
}

#[tokio::test]
async fn a_refused_token_or_certificate_is_renewed_once_and_no_request_fails() {
    let server = api_server();
    for (statuses, user) in [
        ([json!({ "token": "revoked" }), json!({ "token": server.token() })], "token-admin"),
        (
            [certificate(&Authority::new().unwrap(), "first"), certificate(server.authority(), "second")],
            "second",
        ),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let cluster = Cluster::connect(giving(&folder, &statuses)).await.unwrap();
        assert_eq!(join_all((0..100).map(|_| whoami(&cluster))).await, [user; 100]);
        assert_eq!(runs(&folder), 2);
    }
}

#[tokio::test]
async fn a_plugin_that_fails_or_gives_nothing_good_is_not_run_for_each_request() {
    let expired = json!({ "token": api_server().token(), "expirationTimestamp": "2001-01-01T00:00:00Z" });
    let refused = Vec::from_iter((0..100).map(|number| json!({ "token": format!("refused-{number}") })));
    for (statuses, status) in
        [(&vec![expired; 100][..], Some(200)), (&refused, Some(401)), (&refused[..1], None)]
    {
        let folder = tempfile::tempdir().unwrap();
        let cluster = Cluster::connect(giving(&folder, statuses)).await.unwrap();
        for answer in join_all((0..100).map(|_| read(&cluster, "/version"))).await {
            match status {
                Some(status) => assert_eq!(answer.unwrap().status, status),
                None => drop(assert_fails(answer, Code::Unreachable, "the credential plugin failed")),
            }
        }
        assert!(runs(&folder) < 10);
    }
}

#[tokio::test]
async fn a_token_file_is_read_again_and_comes_before_a_token() {
    let (folder, server) = (tempfile::tempdir().unwrap(), api_server());
    fs::write(folder.path().join("token"), "rotated-away\n").unwrap();
    let user = json!({ "token": "older-still", "tokenFile": "token" });
    let (source, is_hidden) = watched(trusted(&folder, kubeconfig_at(server, user)));
    let cluster = Cluster::connect(source).await.unwrap();
    fs::write(folder.path().join("token"), format!("{}\n", server.token())).unwrap();
    assert_eq!(whoami(&cluster).await, "token-admin");
    assert!(is_hidden(server.token()));
}

#[tokio::test]
async fn rereading_follows_a_rotated_authority_and_no_other_change_of_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, next] = [(); 2].map(|()| Authority::new().unwrap().pem());
    let source = |server: &str, authority: &str| {
        fs::write(folder.path().join("ca"), authority).unwrap();
        trusted(&folder, kubeconfig(json!({ "server": server, "certificate-authority": "ca" }), json!({})))
    };
    let cluster = Cluster::connect(source("https://inner.test", &ours)).await.unwrap();
    assert!(cluster.reread(source("https://inner.test/", &ours)).await.unwrap().is_none());
    assert!(cluster.reread(source("https://inner.test", &format!("{next}{ours}"))).await.unwrap().is_some());
    for (server, authority) in
        [("https://other.test", &ours), ("https://inner.test/b", &ours), ("https://inner.test", &next)]
    {
        assert_fails(cluster.reread(source(server, authority)).await, Code::Conflict, "another cluster");
    }
}
