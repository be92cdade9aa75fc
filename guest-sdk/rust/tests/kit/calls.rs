//! The SDK's calls, and the fakes behind them.

use garboard_sdk::{
    prelude::*,
    testing::{HttpReply, Reply},
};

use crate::each;

#[test]
fn a_plan_passes_a_change_and_stops_at_its_output() {
    let mut bed = bed!(each("a", |node| {
        node.change(["do", "first"]).run()?;
        node.file("x").write("planned")?;
        report::note(node.file("x").read_text()?.context("no file")?);
        node.change(["do", "second"]).text()
    }));
    let plan = bed.plan("apply").ok();
    assert_eq!(plan.changed(), ["wk-1: do first", "wk-1: write x", "wk-1: do second"]);
    assert_eq!(
        (plan.known_after_apply(), plan.reports),
        (vec!["a on wk-1".into()], vec!["note: planned".into()])
    );
    assert!(plan.calls.is_empty() && bed.node("wk-1").files.is_empty());
}

#[test]
fn context_keeps_the_code_and_the_details() {
    let mut bed = bed!(each("a", |node| node.observe(["do"]).run().context("look")));
    bed.on(["do"], |_| Reply::fail(255, "why"));
    let details = json!({ "command": "do", "status": 255, "output": "why" });
    assert_eq!(*bed.apply().failure(), Code::Exited.with("look: do exited 255").with_details(details));
}

#[test]
fn a_timeout_is_not_a_no() {
    let mut bed = bed!(each("a", |node| node.observe(["do"]).timeout(secs(5)).succeeds()));
    bed.on(["do"], |_| Reply::fail(1, "").after(secs(6)));
    assert_eq!(bed.apply().failure().code, Code::Timeout);
}

#[test]
fn a_batch_is_one_round_trip() {
    let mut bed = bed!(each("a", |node| {
        outputs([node.observe(["do", "1"]), node.observe(["do", "2"])])?;
        write_all([(node.file("a"), "1"), (node.file("b"), "2")])?;
        let jobs = [node.observe(["do"]).start(), node.observe(["do"]).start()];
        jobs.into_iter().try_for_each(|job| job.wait().map(drop))?;
        node.file("a").read()
    }));
    assert_eq!(bed.apply().ok().round_trips["wk-1"], 4);
}

#[test]
fn secrets_in_json_are_filled_in_and_lookalikes_stay_text() {
    let mut bed = bed!(each("a", |node| {
        let secret = node.file("key").read_secret()?;
        let body = json!({ "a": [secret, secret], "b": r#"{"$secret":"x"}"# });
        http::change("POST", "https://vault/").json(&body)?.send()
    }));
    bed.node("wk-1").write("key", "one\n\"two\"");
    bed.on_http("POST", "https://vault/", |call| {
        call.world.facts.insert("body".into(), call.body.parse().unwrap());
        HttpReply::new(200, "")
    });
    bed.apply().ok();
    assert_eq!(
        bed.world.facts["body"],
        json!({ "a": ["one\n\"two\"", "one\n\"two\""], "b": r#"{"$secret":"x"}"# })
    );
}

#[test]
fn pods_are_selected_and_evicted_within_their_budget() {
    let mut bed = bed!(each("a", |_| {
        let pods =
            kubectl::objects("v1", "Pod").labels("app in (web, db),!keep").fields("spec.nodeName=wk-1");
        for pod in pods.items()? {
            let pod = kubectl::pod("default", pod["metadata"]["name"].as_str().context("no name")?);
            Wait::new("eviction", mins(1)).through_errors().until(|| pod.evict().map(Some))?;
        }
        pods.wait("deleted", secs(5))
    }));
    let pods = [
        ("a", json!({ "app": "db" }), "wk-1"),
        ("b", json!({ "app": "web", "keep": "" }), "wk-1"),
        ("c", json!({ "app": "web" }), "wk-2"),
    ];
    for (name, labels, node) in pods {
        bed.world.cluster.insert(json!({ "kind": "Pod", "metadata": { "name": name, "labels": labels }, "spec": { "nodeName": node } }));
    }
    bed.world.cluster.insert(json!({ "kind": "PodDisruptionBudget", "metadata": { "name": "all" }, "status": { "disruptionsAllowed": 0 } }));
    bed.controller(|world| {
        if world.now >= secs(30) {
            world.cluster.remove("PodDisruptionBudget", "default", "all");
        }
    });
    assert_eq!((bed.apply().ok().changed(), bed.world.now), (vec!["evict Pod default/a".into()], secs(30)));
}

#[test]
fn an_apply_drops_its_own_old_fields_and_keeps_those_of_others() {
    let mut bed = bed!(each("a", |_| {
        let node = |labels| json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "n", "labels": labels } });
        let object = kubectl::objects("v1", "Node").name("n");
        kubectl::apply(&node(json!({ "old": "1" })))?;
        object.json_patch(&json!([{ "op": "add", "path": "/metadata/labels/a~1b", "value": "2" }]))?;
        kubectl::apply(&node(json!({ "new": "3" })))?;
        ensure!(!object.merge_patch(&json!({ "status": { "phase": "x" } }))?, "the status changed");
        Ok(())
    }));
    bed.apply().ok();
    assert_eq!(
        bed.world.cluster.get("Node", "", "n").unwrap()["metadata"]["labels"],
        json!({ "a/b": "2", "new": "3" })
    );
}

#[test]
fn a_plan_excuses_a_failure_only_where_it_withheld_a_change() {
    let mut bed = bed!(
        each("install", |node| node.change(["do"]).run()).nodes(["wk-1"]),
        each("use", |node| node.observe(["tool"]).run()),
    );
    bed.add_node("wk-2", []);
    bed.on(["tool"], |_| Reply::fail(127, "not found"));
    let plan = bed.plan("apply");
    assert_eq!((plan.known_after_apply(), plan.failure().code), (vec!["use on wk-1".into()], Code::Exited));
}

#[test]
fn a_plan_reads_its_own_objects_and_keeps_none() {
    let mut bed = bed!(each("a", |_| {
        kubectl::apply(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "n" } }))?;
        kubectl::objects("v1", "Namespace").name("n").get()?.context("not planned")
    }));
    assert!(bed.plan("apply").ok().known_after_apply().is_empty());
    assert_eq!(bed.world.cluster.all("Namespace").count(), 0);
}

#[test]
fn a_late_check_quotes_only_whole_lines() {
    let mut bed = bed!(each("a", |node| node.observe(["do"]).output()?.check().map(drop)));
    bed.on(["do"], |_| Reply::out(format!("{}\nlast\n", "x".repeat(20_000))).status(1));
    assert_eq!(bed.apply().failure().details.as_ref().unwrap()["output"], "last\n");

    let mut bed = bed!(each("a", |_| http::get("https://vault/").send()?.check().map(drop)));
    bed.on_http("GET", "https://vault/", |_| HttpReply::new(500, format!("first\n{}", "é".repeat(2000))));
    assert_eq!(bed.apply().failure().message, "GET https://vault/ gave status 500 first");
}

#[test]
fn a_preflight_names_each_problem_once_and_passes_a_denial_on() {
    let problem = |code: Code, text| Err::<(), _>(code.with(text));
    let found = [
        problem(Code::NotFound, "no age"),
        Ok(()),
        problem(Code::Invalid, "key: no age"),
        problem(Code::Busy, "b"),
    ];
    assert_eq!(all_problems(found), Err(Code::Failed.with("no age\nb")));
    let denied = [problem(Code::Failed, "a"), problem(Code::Denied, "b")];
    assert_eq!(all_problems(denied), Err(Code::Denied.with("b")));
}

#[test]
fn manifests_come_from_a_folder_by_name_as_people_save_them() {
    let mut bed = bed!(each("a", |_| {
        for (path, text) in kubectl::read_manifests("site/")? {
            report::note(format!("{path} {}", json::from_yaml(text)?));
        }
        kubectl::read_manifests("absent")
    }));
    for (name, text) in [("b.YML", "\u{feff}b: 1\r\n"), ("a.json", "[]"), (".c.yaml", "c"), ("d.txt", "d")] {
        bed.world.operator.write(&format!("site/{name}"), text);
    }
    let outcome = bed.apply();
    assert_eq!(outcome.reports, ["note: site/a.json []", r#"note: site/b.YML {"b":1}"#]);
    assert_eq!(outcome.failure().code, Code::Invalid);
}

#[test]
fn an_apply_keeps_a_custom_kinds_lists_and_keys_as_they_are() {
    fn spec() -> Json {
        json!({ "volumes": ["a", "b"], "conditions": [{ "if": 1 }, { "if": 2 }], "$ref": "x" })
    }
    let mut bed = bed!(each("a", |_| {
        kubectl::apply(
            &json!({ "apiVersion": "example.com/v1", "kind": "Thing", "metadata": { "name": "t" }, "spec": spec() }),
        )
    }));
    bed.sweep("apply");
    assert_eq!(bed.world.cluster.get("Thing", "default", "t").unwrap()["spec"], spec());
}

#[test]
fn a_stale_patch_conflicts_and_a_budget_holds_only_the_running_pods_that_it_selects() {
    let mut bed = bed!(each("a", |_| {
        let patch = |version: &str| {
            let patch = json!({ "metadata": { "resourceVersion": version } });
            kubectl::objects("v1", "Pod").name("held").merge_patch(&patch)
        };
        assert_eq!(patch("2").unwrap_err().code, Code::Conflict);
        assert!(!patch("")? && !patch("0")?);
        assert_eq!(kubectl::pod("default", "held").evict().unwrap_err().code, Code::Busy);
        Ok(kubectl::pod("default", "other").evict()? && kubectl::pod("default", "ended").evict()?)
    }));
    for (name, app, phase) in
        [("held", "db", "Running"), ("other", "web", "Running"), ("ended", "db", "Failed")]
    {
        let metadata = json!({ "name": name, "labels": { "app": app } });
        bed.world
            .cluster
            .insert(json!({ "kind": "Pod", "metadata": metadata, "status": { "phase": phase } }));
    }
    let selector = json!({ "matchExpressions": [{ "key": "app", "operator": "NotIn", "values": ["web"] }] });
    bed.world.cluster.insert(json!({
        "kind": "PodDisruptionBudget",
        "metadata": { "name": "db" },
        "spec": { "selector": selector },
        "status": { "disruptionsAllowed": 0 },
    }));
    assert_eq!(bed.apply().ok().changed(), ["evict Pod default/other", "evict Pod default/ended"]);
}
