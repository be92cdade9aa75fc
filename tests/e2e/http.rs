//! HTTP from the host and through a node, checked against what the server received.

use std::sync::Barrier;

use garboard_bed::certificates::Authority;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::sshd::{Spec, SshNodes};

use crate::harness::{Project, nodes_of, tunnelling_node, tunnels};

const REQUESTS: &str = r#"
- name: requests
  calls:
    - { http: "SITE/page?a=b%20c", VIA gives: { status: 200, body: page, headers: { x-mood: fine } } }
    - { http: SITE/echo, method: PUT, headers: { X-Token: { secret: token } }, body: { hex: "00ff" }, VIA gives: { body: { hex: "00ff" } } }
    - { http: SITE/missing, VIA gives: { status: 404, body: nothing here } }
    - { http: SITE/page, method: HEAD, VIA gives: { status: 200, body: "" } }
    - { http: SITE/large, discard_body: true, VIA gives: { status: 200, body: "" } }
    - { http: SITE/large, VIA fails: limit }
    - { http: SITE/private, capture: secret, VIA as: private }
    - { write: private, local: true, content: { result: private/body } }
    - { http: SITE/303, VIA gives: { status: 303, headers: { location: /echo } } }
    - { http: SITE/303, method: POST, body: form, follow_redirects: true, VIA gives: { status: 200, body: "" } }
    - { http: SITE/307, method: POST, body: form, follow_redirects: true, VIA gives: { status: 200, body: form } }
    - { http: SITE/away, headers: { X-Token: { secret: token } }, follow_redirects: true, VIA gives: { body: elsewhere } }
    - { http: SITE/loop, follow_redirects: true, VIA fails: failed, saying: more than 10 }
    - { http: SITE/never, timeout: 2000, VIA fails: timeout, saying: no complete answer }
    - { http: SITE/hang-up, VIA fails: failed }
    - { http: SITE/hang-up, method: POST, VIA fails: unknown }
    - { http: SITE/meet, VIA start: one }
    - { http: SITE/meet, VIA start: other }
    - { wait: one, gives: { body: met } }
    - { wait: other, gives: { body: met } }
    - { http: "ftp://127.0.0.1/", VIA fails: invalid }
    - { http: SITE/page, headers: { X-Bad: "a\r\nb: c" }, VIA fails: invalid, saying: x-bad }
"#;

/// Returns the server that was asked.
fn every_option_holds(top: &str, via: &str) -> HttpServer {
    let elsewhere = HttpServer::start(|_| Reply::ok("elsewhere")).unwrap();
    let (away, meeting) = (elsewhere.url("/"), Barrier::new(2));
    let site = HttpServer::start(move |request| match request.target.split('?').next().unwrap() {
        "/page" => Reply::ok("page").header("X-Mood", "fine"),
        "/echo" => Reply::ok(request.body.clone()),
        "/large" => Reply::ok(vec![b'x'; 2 << 20]),
        "/private" => Reply::ok("for-your-eyes-only"),
        "/303" => Reply::redirect(303, "/echo"),
        "/307" => Reply::redirect(307, "echo"),
        "/away" => Reply::redirect(302, &away),
        "/loop" => Reply::redirect(302, "/loop"),
        "/never" => Reply::never(),
        "/hang-up" => Reply::hang_up(),
        "/meet" => {
            meeting.wait();
            Reply::ok("met")
        }
        _ => Reply::status(404, "nothing here"),
    })
    .unwrap();
    let top = format!("{top}secrets: {{ token: {{ file: token.txt }} }}\nlimits: {{ output: 1MiB }}");
    let project = Project::with_puppet(&top, &REQUESTS.replace("SITE", &site.url("")).replace("VIA", via));
    project.write("token.txt", "hush-hush-42");
    project.play(&["apply"]).never_says("hush-hush-42").never_says("for-your-eyes-only");
    assert_eq!(project.read("private"), "for-your-eyes-only");

    let requests = site.requests();
    let methods = |target| {
        let asked = requests.iter().filter(|request| request.target == target);
        asked.map(|request| request.method.as_str()).collect::<Vec<_>>()
    };
    assert_eq!(requests[0].target, "/page?a=b%20c");
    assert_eq!(requests[1].header("x-token"), Some("hush-hush-42"));
    assert_eq!(methods("/echo"), ["PUT", "GET", "POST"]);
    assert_eq!(methods("/hang-up"), ["GET", "POST"]);
    assert_eq!(methods("/loop").len(), 11);
    assert_eq!(elsewhere.requests()[0].header("x-token"), None);
    site
}

#[test]
fn every_option_holds_from_the_host() {
    every_option_holds("", "");
}

#[test]
fn every_option_holds_through_a_node() {
    let bed = SshNodes::start([tunnelling_node("n1")]).unwrap();
    let site = every_option_holds(&nodes_of(&bed), "via: n1,");
    assert_eq!(tunnels(bed.node("n1"), site.port()), site.connections());
    assert_eq!(bed.node("n1").logins(), 1);
}

#[test]
fn tls_is_verified_unless_a_request_says_otherwise() {
    let project = Project::new("");
    let [open, mutual] = project.tls_servers(".", ["hello"; 2]);
    let bed = SshNodes::start([Spec::new("n1"), Spec::new("closed").config("PermitOpen none")]).unwrap();
    let stages = r#"
- name: tls
  calls:
    - { read: ca.pem, local: true, as: ca }
    - { read: other.pem, local: true, as: other }
    - { read: client.pem, local: true, as: client }
    - { read_secret: client.key, local: true, as: key }
    - { http: OPEN, fails: unreachable, saying: certificate }
    - { http: OPEN, trust: { result: other }, fails: unreachable, saying: certificate }
    - { http: OPEN, trust: not a certificate, fails: invalid }
    - { http: OPEN, trust: { result: ca }, gives: { body: hello } }
    - { http: OPEN, trust: { result: ca }, via: n1, gives: { body: hello } }
    - { http: OPEN, insecure: true, gives: { body: hello }, as: open }
    - { http: OPEN, insecure: true, via: closed, fails: unreachable, saying: closed }
    - { http: MUTUAL, trust: { result: ca }, try: true, saying: ertificate }
    - { http: MUTUAL, trust: { result: ca }, client_certificate: [{ result: client }, { result: key }], gives: { body: hello } }
"#;
    let stages = stages.replace("OPEN", &open.url("/")).replace("MUTUAL", &mutual.url("/"));
    project.set_puppet(&nodes_of(&bed), &stages);
    project.write("other.pem", Authority::new().unwrap().pem());
    let served = project.play(&["apply"]).counts([0, 1, 0]).result("open");
    // The server's certificate names 127.0.0.1 as an address, and the authority's doesn't.
    assert!(served["certificate"].as_str().unwrap().contains("87047f000001"), "{served}");
    assert_eq!([open.requests().len(), mutual.requests().len()], [3, 1]);
}
