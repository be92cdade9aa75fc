//! One cluster for a run, whatever happens to the kubeconfig meanwhile, and its name in the output.

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::api_server::ApiServer;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::tools;
use serde_json::{Value as Json, json};

use crate::harness::{HERE, Project, UNTIL_GO, other_address};

const OURS: &str = "kubernetes: { kubeconfig: kubeconfig }";

/// Each context is a name, a server and a token. The first is the current one.
fn kubeconfig(contexts: &[(&str, &str, &str)]) -> String {
    let authority = BASE64_STANDARD.encode(ApiServer::shared().authority().pem());
    let list = |key: &str, value: &dyn Fn(&str, &str, &str) -> Json| -> Json {
        contexts
            .iter()
            .map(|(name, server, token)| json!({ "name": name, key: value(name, server, token) }))
            .collect()
    };
    let file = json!({
        "current-context": contexts[0].0,
        "contexts": list("context", &|name, _, _| json!({ "cluster": name, "user": name })),
        "clusters": list("cluster", &|_, server, _| json!({ "server": server, "certificate-authority-data": authority })),
        "users": list("user", &|_, _, token| json!({ "token": token })),
    });
    file.to_string()
}

#[test]
fn several_contexts_need_a_choice_before_anything_changes_and_the_output_names_it() {
    let project = Project::with_steps(
        &["here"],
        &["{ name: first, run: touch ran }", "{ name: map, apply: map.yaml }"],
    );
    let (server, (staging, staging_url)) = (ApiServer::shared(), other_address());
    project.write("map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: in-the-chosen-one }\n");
    project.write(
        "kubeconfig",
        kubeconfig(&[("staging", &staging_url, server.token()), ("prod", &server.url(), server.token())]),
    );
    let steps = project.read("garboard.yaml");
    project.write("garboard.yaml", format!("{steps}{OURS}\n"));
    for command in ["plan", "apply"] {
        project.run(&[command]).exits(2).says("set `context` under `kubernetes` to one of: staging, prod");
    }
    assert!(!project.has("ran"));
    project.run(&["exec", "--", "true"]).exits(0);

    project
        .write("garboard.yaml", format!("{steps}kubernetes: {{ kubeconfig: kubeconfig, context: prod }}\n"));
    let name = format!("{} (context prod)", server.url());
    project.run(&["plan", "--markdown"]).exits(0).says(&format!("Cluster: `{name}`"));
    let event = json!({ "event": "cluster", "server": server.url(), "context": "prod", "via": null });
    assert_eq!(project.run(&["--json", "plan"]).exits(0).events("cluster"), [event]);
    project.run(&["apply"]).exits(0).says(&format!("cluster: {name}"));
    project.run(&["log"]).exits(0).says(&format!("cluster: {name}"));
    assert_eq!(staging.accepted(), 0);
}

/// Plays `before`, and then `after` once the kubeconfig has been replaced.
fn replaced_in_mid_run(first: &str, second: &str, before: &str, after: &str) -> crate::harness::Finished {
    let stages = format!(
        "- name: both\n  nodes: here\n  calls:\n    - {before}\n    - {{ exec: {} }}\n    - {}",
        json!(["sh", "-c", UNTIL_GO]),
        after.replace('\n', "\n    - "),
    );
    let project = Project::with_puppet(&format!("{HERE}{OURS}"), &stages);
    project.write("kubeconfig", first);
    let mut running = project.spawn(&["--json", "apply"]);
    running.wait_for("the pause", |_| project.has("started"));
    project.write("kubeconfig", second);
    project.write("go", "");
    running.finish().as_expected().exits(0)
}

#[test]
fn a_kubeconfig_that_changes_in_mid_run_leads_neither_requests_nor_programs_elsewhere() {
    let (server, (production, production_url)) = (ApiServer::shared(), other_address());
    let staging = ("staging", &*server.url(), "revoked-token");
    let prod = ("prod", &*production_url, server.token());
    let refused = "{ server_info: /version, fails: failed, saying: Unauthorized }";
    let view = json!([tools::find("kubectl").unwrap(), "config", "view"]);
    let after = format!(
        "{refused}\n{refused}\n{{ program: {view}, intent: observe, with_kubeconfig: true, as: lent }}"
    );
    for (second, warnings) in [(kubeconfig(&[prod, staging]), 0), (kubeconfig(&[prod]), 1)] {
        let run = replaced_in_mid_run(&kubeconfig(&[staging]), &second, refused, &after);
        assert!(run.result("lent").to_string().contains(&server.url()), "{run}");
        assert_eq!((run.events("cluster").len(), run.events("warning").len()), (1, warnings), "{run}");
    }
    assert_eq!(production.accepted(), 0);
}

#[test]
fn credentials_that_are_renewed_in_mid_run_serve_the_request_that_was_refused() {
    let server = ApiServer::shared();
    let [first, second] =
        ["revoked-token", server.token()].map(|token| kubeconfig(&[("only", &server.url(), token)]));
    let view = json!([tools::find("kubectl").unwrap(), "config", "view"]);
    let lend = format!("{{ program: {view}, intent: observe, with_kubeconfig: true }}");
    replaced_in_mid_run(&first, &second, &lend, "{ server_info: /livez, gives: ok }");
}

#[test]
fn a_cluster_that_was_never_reached_gives_way_to_the_one_that_replaces_it() {
    let (server, gone) = (ApiServer::shared(), other_address().1);
    let [first, second] = [gone, server.url()].map(|url| kubeconfig(&[("only", &url, server.token())]));
    let before = "{ server_info: /livez, fails: unreachable }";
    let run = replaced_in_mid_run(&first, &second, before, "{ server_info: /livez, gives: ok }");
    assert_eq!(run.events("cluster").len(), 2, "{run}");
}

#[test]
fn a_published_local_kubeconfig_needs_a_choice_of_context_too() {
    let server = ApiServer::shared();
    let calls =
        "[{ publish: both.conf, local: true }, { server_info: /livez, fails: invalid, saying: 'a, b' }]";
    let project = Project::with_puppet(HERE, &format!("- {{ name: use, calls: {calls} }}"));
    project.write("both.conf", kubeconfig(&[("a", &server.url(), server.token()), ("b", &server.url(), "")]));
    project.play(&["apply"]);
}

#[test]
fn each_server_that_a_workflow_publishes_is_used_and_named_once() {
    let (server, (relay, url)) = (ApiServer::shared(), other_address());
    let calls = [&server.url(), &server.url(), &url].map(|url| {
        format!("    - {{ publish: admin.conf, local: true, server: '{url}' }}\n    - {{ server_info: /livez, gives: ok }}\n")
    });
    let project = Project::with_puppet(HERE, &format!("- name: move\n  calls:\n{}", calls.concat()));
    project.write("admin.conf", server.kubeconfig());
    let named = project.play(&["apply"]).events("cluster");
    assert_eq!(Vec::from_iter(named.iter().map(|event| event["server"].clone())), [server.url(), url]);
    assert_eq!(relay.accepted(), 1);
}

#[test]
fn ctrl_c_ends_the_wait_for_a_server_that_throttles() {
    let server = HttpServer::start(|_| Reply::status(429, "").header("retry-after", "3600")).unwrap();
    let project =
        Project::with_puppet(OURS, "- name: ask\n  calls:\n    - { server_info: /version, fails: stopped }");
    project.write("kubeconfig", kubeconfig(&[("only", &server.url(""), "any-token")]));
    let mut running = project.spawn(&["--json", "apply"]);
    running.wait_for("the request", |_| !server.requests().is_empty());
    running.press_ctrl_c();
    running.finish().as_expected();
    assert_eq!(server.requests().len(), 1);
}
