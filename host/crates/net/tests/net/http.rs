use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_effect::{ByteStream, Code, Dialer, Exchange, Result};
use garboard_net::http::send;
use tokio::sync::Notify;

use crate::support::{Tunnel, assert_fails, closed_port, get};

fn raw(text: &'static str) -> HttpServer {
    HttpServer::start(move |_| Reply::raw(move |stream| stream.write_all(text.as_bytes()))).unwrap()
}

#[tokio::test]
async fn a_request_arrives_as_given_and_any_status_is_an_answer() {
    let server = HttpServer::start(|_| Reply::status(503, [0, 255]).header("X-Why", "busy")).unwrap();
    let headers = vec![("X-Twice".into(), b"1".into()), ("x-twice".into(), b"2".into())];
    let url = server.url("/a b?c=d#private");
    let answer =
        send(Exchange { method: "put".into(), headers, body: vec![1, 0, 2], ..get(&url) }).await.unwrap();

    assert_eq!((answer.status, answer.body), (503, vec![0, 255]));
    assert!(answer.headers.contains(&("x-why".into(), "busy".into())));
    let [request] = &server.requests()[..] else { panic!("not one request") };
    assert_eq!((&*request.method, &*request.target, &*request.body), ("PUT", "/a%20b?c=d", &[1, 0, 2][..]));
    assert_eq!(request.header("host"), Some(&*format!("127.0.0.1:{}", server.port())));
    assert_eq!(request.headers.iter().filter(|(name, _)| name == "x-twice").count(), 2);
}

#[tokio::test]
async fn a_host_header_wins_and_a_urls_user_becomes_basic_authentication() {
    let server = HttpServer::start(|_| Reply::ok("")).unwrap();
    let url = server.url("/").replace("//", "//me:p%40ss@");
    let headers = vec![("Host".into(), b"app.example".into())];
    send(Exchange { method: "POST".into(), headers, ..get(&url) }).await.unwrap();
    let request = &server.requests()[0];
    assert_eq!(request.header("host"), Some("app.example"));
    assert_eq!(request.header("authorization"), Some("Basic bWU6cEBzcw=="));
    assert_eq!(request.header("content-length"), Some("0"));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let server = HttpServer::start(|_| Reply::redirect(302, "/next")).unwrap();
    assert_eq!(send(get(&server.url("/"))).await.unwrap().status, 302);
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_dialer_is_given_the_name_unresolved() {
    let (server, tunnel) = (HttpServer::start(|_| Reply::ok("inside")).unwrap(), Arc::new(Tunnel::default()));
    let port = server.port();
    for host in ["inner.test", "[2001:db8::1]"] {
        let exchange = Exchange { dialer: Some(tunnel.clone()), ..get(&format!("http://{host}:{port}")) };
        assert_eq!(send(exchange).await.unwrap().body, b"inside");
    }
    assert_eq!(tunnel.dials(), [format!("inner.test {port}"), format!("2001:db8::1 {port}")]);
}

#[tokio::test]
async fn a_refused_connection_is_unreachable() {
    let (_held, port) = closed_port();
    let outcome = send(get(&format!("http://me:hunter2@127.0.0.1:{port}/hunter2?t=hunter2"))).await;
    let error = assert_fails(outcome, Code::Unreachable, "refused");
    assert_eq!(error.message, format!("127.0.0.1:{port}: can't connect: Connection refused"));
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_never_opens_is_unreachable() {
    struct Stuck;
    #[async_trait]
    impl Dialer for Stuck {
        async fn dial(&self, _: &str, _: u16) -> Result<Box<dyn ByteStream>> {
            std::future::pending().await
        }
    }
    let exchange = Exchange { dialer: Some(Arc::new(Stuck)), ..get("http://inner.test") };
    assert_fails(send(exchange).await, Code::Unreachable, "no connection within 120s");
}

#[tokio::test]
async fn silence_after_sending_is_unknown() {
    let arrived = Arc::new(Notify::new());
    let notify = arrived.clone();
    let server = HttpServer::start(move |_| {
        notify.notify_one();
        Reply::never()
    });
    let server = server.unwrap();
    let sending = tokio::spawn(send(get(&server.url("/"))));
    arrived.notified().await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(121)).await;
    assert_fails(sending.await.unwrap(), Code::Unknown, "within 120s");
}

#[tokio::test]
async fn a_lost_connection_is_unknown_and_is_not_retried() {
    let cut_short = "HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nhunter2";
    for (reply, words) in
        [("", "may have arrived"), ("hunter2\r\n", "may have arrived"), (cut_short, "cut short")]
    {
        let server = raw(reply);
        assert_fails(send(get(&server.url("/"))).await, Code::Unknown, words);
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_body_may_reach_the_limit_but_not_pass_it() {
    let sized = "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nabcd";
    let chunked = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n2\r\ncd\r\n0\r\n\r\n";
    for reply in [sized, chunked, "HTTP/1.0 200 OK\r\n\r\nabcd"] {
        let server = raw(reply);
        let limited = |limit| send(Exchange { body_limit: Some(limit), ..get(&server.url("/")) });
        assert_eq!(limited(4).await.unwrap().body, b"abcd");
        assert_fails(limited(3).await, Code::Limit, "3 bytes");
    }
}

#[tokio::test]
async fn without_a_limit_an_endless_body_is_not_read() {
    let server = HttpServer::start(|_| {
        Reply::raw(|stream| {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            std::io::copy(&mut std::io::repeat(0), stream).map(drop)
        })
    });
    let server = server.unwrap();
    let answer = send(Exchange { body_limit: None, ..get(&server.url("/")) }).await.unwrap();
    assert_eq!((answer.status, answer.body.len()), (200, 0));
}

#[tokio::test]
async fn bad_input_is_refused_before_connecting() {
    let server = HttpServer::start(|_| Reply::ok("")).unwrap();
    let good = get(&server.url("/"));
    let with =
        |name: &str, value: &str| Exchange { headers: vec![(name.into(), value.into())], ..good.clone() };
    let cases = [
        (with("x-token", "hunter2\r\nx-more: 1"), "x-token holds a line break"),
        (with("x-token: hunter2", ""), "header's name"),
        (with("Content-Length", "0"), "follows from the body"),
        (with("Transfer-Encoding", "chunked"), "follows from the body"),
        (Exchange { method: "GET /".into(), ..good.clone() }, "not a method"),
        (Exchange { method: "connect".into(), ..good.clone() }, "not a method"),
        (get("file:///hunter2"), "http://"),
    ];
    for (exchange, words) in cases {
        assert_fails(send(exchange).await, Code::Invalid, words);
    }
    assert_eq!(server.connections(), 0);
}
