//! Ways to a URL, a namespace or a cluster that wasn't granted.

use garboard_bed::api_server::ApiServer;
use garboard_bed::http_server::{HttpServer, Reply};

use crate::harness::{HERE, Project, shared_cluster};

#[test]
fn by_a_redirect_or_a_url_that_only_looks_granted() {
    let other = HttpServer::start(|_| Reply::ok("private")).unwrap();
    let away = other.url("/");
    let site = HttpServer::start(move |request| match request.target.as_str() {
        "/api/away" => Reply::redirect(302, &away),
        "/api/up" => Reply::redirect(307, "../admin"),
        _ => Reply::ok("private"),
    })
    .unwrap();
    let calls = "
- { http: SITE/api/away, follow_redirects: true, fails: denied, saying: request OTHER }
- { http: SITE/api/up, follow_redirects: true, fails: denied, saying: request SITE/admin }
- { http: SITE/api-admin, fails: denied }
- { http: SITE/api/../admin, fails: denied }
- { http: SITE/api/%2e%2e/admin, fails: denied }
- { http: SITE/api/..%2Fadmin, fails: denied }
- { http: 'SITE@127.0.0.1:PORT/api', fails: invalid, saying: no user }
- { http: 'OTHER/?SITE/api', fails: denied }
- { http: SITE/api, headers: { Host: admin }, fails: denied, saying: Host header }
- { http: SITE/api, via: here, fails: denied, saying: 'exec: [here]' }";
    let calls = calls.replace("SITE", &site.url("")).replace("OTHER", &other.url(""));
    let allow = format!("http: ['{}']", site.url("/api"));
    Project::new("").attempt(HERE, &allow, &calls.replace("PORT", &other.port().to_string()));
    assert_eq!(other.connections(), 0);
    let asked: Vec<_> = site.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(asked, ["/api/away", "/api/up"]);
}

#[test]
fn into_another_namespace() {
    let (server, project) = (ApiServer::shared(), Project::new(""));
    for namespace in ["inside", "inside-too"] {
        server.kubectl(&["create", "namespace", namespace]).unwrap();
    }
    let calls = "
- { apply: { apiVersion: v1, kind: List, items: [{ MAP: a } }, { MAP: b, namespace: inside-too } }] }, namespace: inside, OUTSIDE }
- { apply: { kind: List, items: [{ MAP: a } }, { kind: List, items: [{ MAP: b, namespace: inside-too } }] }] }, namespace: inside, OUTSIDE }
- { create: { MAP: a, namespace: inside-too } }, OUTSIDE }
- { get: v1/Secret, namespace: inside-too, name: a, OUTSIDE }
- { delete: v1/ConfigMap, namespace: inside-too, name: a, OUTSIDE }
- { logs: inside-too/pod, OUTSIDE }
- { evict: inside-too/pod, OUTSIDE }
- { pod_exec: [id], pod: inside-too/pod, OUTSIDE }
- { list: v1/Secret, fails: denied, saying: every namespace }
- { get: v1/Secret, namespace: inside, name: ../../inside-too/secrets/a, fails: invalid }
- { get: v1/Service, namespace: inside, name: a, subresource: proxy, fails: invalid }
- { server_info: /version/../api/v1/secrets, fails: invalid }
- { apply: { apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: a, namespace: inside } }, fails: denied, saying: 'cluster_kinds: [ClusterRole]' }
- { delete: v1/Namespace, namespace: inside, name: inside-too, fails: denied }
- { publish_value: anything, fails: denied, saying: say where the cluster is }";
    let calls = calls
        .replace("MAP", "apiVersion: v1, kind: ConfigMap, metadata: { name")
        .replace("OUTSIDE", "fails: denied, saying: the namespace inside-too");
    project.attempt(&shared_cluster(), "kubectl: [inside]", &calls);
    for namespace in ["inside", "inside-too"] {
        assert_eq!(server.get(&["-n", namespace, "configmaps"]).unwrap()["items"], serde_json::json!([]));
    }
}

#[test]
fn by_publishing_a_kubeconfig_that_acts_on_the_operators_machine() {
    let (server, project) = (HttpServer::start(|_| Reply::ok("{}")).unwrap(), Project::new(""));
    project.write("private", "private");
    let (ran, private) = (project.path("ran"), project.path("private"));
    let plugin =
        format!("{{ apiVersion: client.authentication.k8s.io/v1, command: touch, args: [{ran:?}] }}");
    let mut calls = String::new();
    for (key, value) in
        [("exec", plugin), ("tokenFile", format!("{private:?}")), ("client-key", format!("{private:?}"))]
    {
        calls += &format!(
            "- publish_value:
    contexts: [{{ name: a, context: {{ cluster: a, user: a }} }}]
    clusters: [{{ name: a, cluster: {{ server: '{}' }} }}]
    users: [{{ name: a, user: {{ {key}: {value} }} }}]
- {{ server_info: /version, fails: denied, saying: '`{key}` would act on this machine' }}\n",
            server.url("")
        );
    }
    project.attempt("", "kubectl: ['*']", &calls);
    assert!(!ran.exists() && server.connections() == 0);
}
