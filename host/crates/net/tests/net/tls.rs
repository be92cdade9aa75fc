use std::process::Command;
use std::sync::Arc;

use garboard_bed::certificates::{Authority, INNER_NAME, Identity};
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::tools;
use garboard_effect::{Code, Exchange};
use garboard_net::http::send;

use crate::support::{Tunnel, assert_fails, get};

fn serve(identity: &Identity, clients: Option<&Authority>) -> HttpServer {
    HttpServer::start_tls(identity, clients, |_| Reply::ok("safe")).unwrap()
}

fn trusting(pem: &str, server: &HttpServer, host: &str) -> Exchange {
    let url = format!("https://{host}:{}/", server.port());
    Exchange { trust: Some(pem.into()), dialer: Some(Arc::new(Tunnel::default())), ..get(&url) }
}

async fn is_unreachable(exchange: Exchange, words: &str) {
    assert_fails(send(exchange).await, Code::Unreachable, words);
}

#[tokio::test]
async fn a_server_must_be_trusted_and_hold_the_name() {
    let (authority, stranger) = (Authority::new().unwrap(), Authority::new().unwrap());
    let server = serve(&authority.server().unwrap(), None);
    let untrusted = "not signed by a trusted authority";
    is_unreachable(get(&server.url("/")), untrusted).await;
    is_unreachable(trusting(&stranger.pem(), &server, INNER_NAME), untrusted).await;
    is_unreachable(trusting(&authority.pem(), &server, "other.test"), "other.test").await;
    assert_eq!(server.requests(), []);

    let as_saved_on_windows =
        format!("\u{feff}{}# ours\n{}", authority.pem(), stranger.pem()).replace('\n', "\r\n");
    for pem in [authority.pem(), as_saved_on_windows] {
        assert_eq!(send(trusting(&pem, &server, INNER_NAME)).await.unwrap().body, b"safe");
    }
    assert_eq!(send(Exchange { insecure: true, ..get(&server.url("/")) }).await.unwrap().body, b"safe");
}

#[tokio::test]
async fn a_self_signed_certificate_from_openssl_can_be_trusted() {
    let folder = tempfile::tempdir().unwrap();
    let make = || {
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out crt \
                         -subj /CN=self.test -addext subjectAltName=DNS:self.test";
        let mut openssl = Command::new(tools::find("openssl").unwrap());
        assert!(openssl.args(arguments.split(' ')).current_dir(&folder).output().unwrap().status.success());
        let [certificate, key] =
            ["crt", "key"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap());
        Identity { certificate, key }
    };
    let (own, twin) = (make(), make());
    let server = serve(&own, None);
    assert_eq!(send(trusting(&own.certificate, &server, "self.test")).await.unwrap().body, b"safe");
    is_unreachable(trusting(&own.certificate, &server, "other.test"), "other.test").await;
    is_unreachable(trusting(&twin.certificate, &server, "self.test"), "self-signed").await;
}

#[tokio::test]
async fn a_client_certificate_is_presented_and_its_refusal_is_unreachable() {
    let authority = Authority::new().unwrap();
    let server = serve(&authority.server().unwrap(), Some(&authority));
    let plain = trusting(&authority.pem(), &server, INNER_NAME);
    let presenting = |Identity { certificate, key }| {
        send(Exchange { client_certificate: Some((certificate.into(), key.into())), ..plain.clone() })
    };
    let (own, stranger) =
        (authority.client("me", "us").unwrap(), Authority::new().unwrap().client("me", "us").unwrap());

    assert_eq!(presenting(own.clone()).await.unwrap().body, b"safe");
    is_unreachable(plain.clone(), "wants a client certificate").await;
    assert_fails(presenting(stranger.clone()).await, Code::Unreachable, "wants a client certificate");
    assert_fails(
        presenting(Identity { key: stranger.key, ..own.clone() }).await,
        Code::Invalid,
        "with its key",
    );
    assert_fails(presenting(Identity { key: "hunter2".into(), ..own }).await, Code::Invalid, "client key");
    assert_fails(send(trusting("hunter2", &server, INNER_NAME)).await, Code::Invalid, "PEM");
    assert_eq!(server.requests().len(), 1);
}
