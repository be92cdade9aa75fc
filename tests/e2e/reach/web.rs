//! Redirects and proxies.

use garboard_bed::http_server::{HttpServer, Reply};

use crate::harness::Project;

#[test]
fn a_redirected_change_is_never_turned_into_a_look() {
    let site = HttpServer::start(|request| match request.target[1..].parse() {
        Ok(status) => Reply::redirect(status, "/echo"),
        Err(_) => Reply::ok([request.method.as_bytes(), &request.body].concat()),
    })
    .unwrap();
    let calls = "
- name: send
  calls:
    - { http: SITE/301, method: PUT, body: -a, follow_redirects: true, gives: { body: PUT-a } }
    - { http: SITE/302, method: PUT, body: -b, follow_redirects: true, gives: { body: PUT-b } }
    - { http: SITE/302, method: DELETE, follow_redirects: true, gives: { body: DELETE } }
    - { http: SITE/301, method: POST, body: -c, follow_redirects: true, gives: { body: POST-c } }
    - { http: SITE/302, method: POST, body: -d, follow_redirects: true, fails: failed, saying: whether }
    - { http: SITE/303, method: PUT, body: -e, follow_redirects: true, gives: { body: GET } }
";
    Project::with_puppet("", &calls.replace("SITE", &site.url(""))).play(&["apply"]);
}

/// Linux takes 0.0.0.0 for this machine, and Garboard doesn't, so it stands for a host that a proxy would serve.
#[test]
fn no_proxy_holds_for_requests_and_registries() {
    let site = HttpServer::start(|_| Reply::ok("")).unwrap();
    // Only the way that is taken matters, so the registry just hangs up.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let registry = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let reference = format!("oci://0.0.0.0:{registry}/a:1");
    let calls = format!("- {{ name: get, calls: [{{ http: 'http://0.0.0.0:{}/' }}] }}", site.port());
    let project = Project::with_puppet("", &calls);
    let both = format!("0.0.0.0:{} 0.0.0.0:{registry}", site.port());
    for (no_proxy, proxied) in [("*", 0), (&both, 0), ("0.0.0.0:1", 2)] {
        let proxy = HttpServer::start(|_| Reply::status(403, "")).unwrap();
        let variables = [("ALL_PROXY", &*proxy.url("")), ("NO_PROXY", ""), ("no_proxy", no_proxy)];
        for arguments in [&["plan"][..], &["inspect", &reference]] {
            project.run_with(&variables, arguments);
        }
        assert_eq!(proxy.connections(), proxied, "{no_proxy}");
    }
    assert_eq!(site.requests().len(), 2);
}
