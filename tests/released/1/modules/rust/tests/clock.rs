use std::{cell::Cell, collections::BTreeMap, rc::Rc};

use garboard_sdk::{
    prelude::*,
    testing::{
        Bed, Call, Change, Cluster, FakeFile, FakeNode, HttpCall, HttpReply, Outcome, Reply, StageRun,
        Stored, World,
    },
};

const CONFIG: &str = "/etc/chrony/conf.d/site.conf";
const TOKEN: &str = "open sesame";

fn restart(call: &mut Call) -> Reply {
    call.node().set("in-sync", true);
    Reply::ok()
}

fn bed() -> Bed {
    let settings = json!({ "server": "ntp.example.com", "token": { "secret": "token" } });
    let mut bed = Bed::new(clock::workflow, settings);
    bed.secret("token", TOKEN);
    bed.add_node("wk-1", ["worker"]);
    bed.on(["systemctl", "restart"], restart);
    bed.on(["chronyc"], |call| Reply::ok_if(call.node().fact("in-sync") == true));
    bed
}

#[test]
fn the_clock_is_planned_and_set_once() {
    let mut bed = bed();
    let before: World = bed.world.clone();
    assert_eq!(bed.stages("apply").unwrap()["stages"][0]["name"], "time-sync");
    assert_eq!(bed.plan("apply").ok().known_after_apply(), ["time-sync on wk-1"]);
    assert!(bed.world.differences(&before).is_empty());

    let outcome: Outcome = bed.sweep("apply");
    assert_eq!(outcome.changed(), [&format!("wk-1: write {CONFIG}"), "wk-1: systemctl restart chrony"]);
    assert_eq!(outcome.calls, ["wk-1: systemctl restart chrony", "wk-1: chronyc waitsync 1"]);
    let change: &Change = &outcome.changes[1];
    assert_eq!((change.stage.as_str(), change.node.as_deref()), ("time-sync", Some("wk-1")));
    assert_eq!(change.to_string(), format!("wk-1: {}", change.what));
    let run: &StageRun = &outcome.stages[0];
    assert_eq!((run.stage.as_str(), run.node.as_deref(), &run.result), ("time-sync", Some("wk-1"), &Ok(())));
    assert_eq!(outcome.order(), [run.to_string()]);
    assert!(outcome.error.is_none() && outcome.round_trips["wk-1"] > 0 && outcome.api_requests == 0);
    assert!(!bed.world.differences(&before).is_empty());
    bed.apply().assert_unchanged();

    let node: &mut FakeNode = bed.world.node("wk-1");
    let file: &FakeFile = &node.files[CONFIG];
    assert_eq!((file.kind, file.mode, &*file.owner, &*file.group), (FileKind::File, 0o644, "root", "root"));
    assert_eq!(file.content, b"server ntp.example.com iburst\n");
    assert_eq!(node.entries("/etc/chrony/conf.d"), ["site.conf"]);
    assert_eq!((&node.facts["in-sync"], node.info.address.as_str()), (&json!(true), "192.0.2.1"));
    node.remove("/etc/chrony");
    assert!(!node.exists(CONFIG));
    assert_eq!(bed.apply().ok().changes.len(), 2);
}

#[test]
fn a_failed_restart_stays_owed() {
    let slow = Reply::out("stopping").status(3).after(secs(20));
    let lost = Reply::error(Code::Unreachable);
    for (reply, code) in
        [(Reply::fail(1, "no unit"), Code::Exited), (slow, Code::Exited), (lost, Code::Unreachable)]
    {
        let (mut bed, restarts) = (bed(), Rc::new(Cell::new(0)));
        let counter = Rc::clone(&restarts);
        bed.on(["systemctl", "restart"], move |_| {
            counter.set(counter.get() + 1);
            reply.clone()
        });
        assert_eq!((bed.apply().failure().code, restarts.get()), (code, 1));
        assert!(bed.node("wk-1").owed.contains("restart"));
        bed.on(["systemctl", "restart"], restart);
        assert_eq!(bed.apply().ok().changed(), ["wk-1: systemctl restart chrony"]);
        assert!(bed.node("wk-1").owed.is_empty());
    }
}

#[test]
fn the_operator_chooses_nodes_and_settings() {
    let mut bed = bed();
    bed.add_node("wk-2", ["far"]).write(CONFIG, "pool old.example.com\n").mode = 0o644;
    let mut cut_off = bed.clone();
    bed.overrides.push(("far".into(), json!({ "server": "far.example.com" })));
    bed.chosen = Some(vec!["wk-2".into()]);
    assert_eq!(bed.apply().ok().order(), ["time-sync on wk-2"]);
    assert_eq!(bed.node("wk-2").text(CONFIG).unwrap(), "server far.example.com iburst\n");
    assert!(bed.world.nodes["wk-1"].text(CONFIG).is_none());

    bed.settings["server"] = json!(7);
    let refused = bed.apply();
    assert!(refused.error.is_some() && refused.stages.is_empty());

    cut_off.node("wk-1").unreachable = true;
    assert_eq!(cut_off.apply().failure().code, Code::Unreachable);
}

#[test]
fn a_key_is_made_once_and_kept_secret() {
    let mut bed = bed();
    bed.on(["keygen"], |call| {
        assert_eq!((call.argv[0].as_str(), call.node_name, call.sudo), ("keygen", Some("wk-1"), true));
        assert_eq!([call.option("--bits").unwrap(), call.option("--kind").unwrap()], ["256", "sha"]);
        assert_eq!((call.stdin.as_str(), call.cwd), (TOKEN, Some("/etc/chrony")));
        assert_eq!((&*call.env["SERVER"], &*call.scratch_files["SEED"]), ("ntp.example.com", "seed"));
        Reply::out(call.world.random(32))
    });
    bed.repeatable("keygen");
    assert_eq!(bed.sweep("key").changes.len(), 1);
    let key: &Stored = &bed.world.durable["key"];
    assert!(key.is_secret && key.content.len() == 32);
    assert_eq!(bed.world.outputs["server"], Stored { content: "ntp.example.com".into(), is_secret: false });
}

#[test]
fn a_clock_is_registered_through_its_node() {
    let (mut bed, requests) = (bed(), Rc::new(Cell::new(0)));
    let counter = Rc::clone(&requests);
    bed.on_http("PUT", "https://register.example.com/", move |call: &mut HttpCall| {
        counter.set(counter.get() + 1);
        assert_eq!((call.method, call.url), ("PUT", "https://register.example.com/clocks"));
        assert_eq!(call.headers["authorization"], format!("Bearer {TOKEN}"));
        assert_eq!((call.via, call.via_pod, call.timeout), (Some("wk-1"), None, Some(secs(5))));
        assert!(call.insecure && !call.follow_redirects);
        assert_eq!((&call.trust, &call.client_certificate), (&None::<String>, &None::<(String, String)>));
        call.world.facts.insert("registered".into(), json!(call.body));
        HttpReply::new(201, "").header("X-Serial", "7").certificate([1, 2])
    });
    let outcome = bed.run("register").ok();
    assert_eq!(outcome.changed(), ["PUT https://register.example.com/clocks"]);
    assert!(outcome.reports.contains(&"note: serial 7, from [1, 2]".into()));
    assert_eq!((&bed.world.facts["registered"], requests.get()), (&json!("wk-1"), 1));

    bed.on_http("PUT", "https://register.example.com/", |_| HttpReply::error(Code::Unreachable));
    assert_eq!(bed.run("register").failure().code, Code::Unreachable);
}

#[test]
fn a_wipe_needs_consent_and_happens_in_every_run() {
    let mut bed = bed();
    bed.on_label("forget the drift", |_| Reply::ok());
    bed.refuses_consent = true;
    let refused = bed.run("wipe");
    assert!(refused.failure().code == Code::Waiting && refused.changes.is_empty());
    bed.refuses_consent = false;
    bed.every_run("sh -c");
    bed.optional("sh -c");
    assert_eq!(bed.sweep("wipe").changes.len(), 1);
}

fn bed_with_a_pod() -> Bed {
    let mut bed = bed();
    let cluster: &mut Cluster = &mut bed.world.cluster;
    cluster.insert(json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "monitor", "namespace": "default" },
        "spec": { "containers": [{ "name": "main" }] }, "status": { "phase": "Running" },
    }));
    bed
}

#[test]
fn the_monitor_is_set_up_and_waited_for() {
    let (mut bed, reviews, starts_at) = (bed_with_a_pod(), Rc::new(Cell::new(0)), Rc::new(secs(30)));
    bed.world.cluster.get_mut("Pod", "default", "monitor").unwrap()["status"]["phase"] = json!("Pending");
    let zone = Stored { content: "UTC".into(), is_secret: false };
    bed.world.outputs_of.insert("site".into(), BTreeMap::from([("zone".into(), zone)]));
    let counter = Rc::clone(&reviews);
    bed.on_create("SelfSubjectAccessReview", move |review: &Json, _: &mut World| {
        counter.set(counter.get() + 1);
        json!({ "status": { "allowed": review["spec"]["resourceAttributes"]["verb"] == "create" } })
    });
    bed.controller(move |world| {
        if world.now >= *starts_at {
            world.cluster.all_mut("Pod").for_each(|pod| pod["status"]["phase"] = json!("Running"));
        }
    });
    bed.only = vec!["monitor"];
    let outcome = bed.run("monitor").ok();
    assert_eq!(outcome.changed(), ["apply ConfigMap default/clock"]);
    assert!(outcome.api_requests > 0 && reviews.get() == 1 && bed.world.now >= secs(30));
    assert_eq!(bed.world.cluster.get("ConfigMap", "default", "clock").unwrap()["data"]["zone"], "UTC");
    assert!(bed.world.cluster.remove("ConfigMap", "default", "clock").is_some());
    assert_eq!(bed.world.cluster.all("ConfigMap").count(), 0);

    bed.world.cluster.unreachable = true;
    assert_eq!(bed.run("monitor").failure().code, Code::Unreachable);
}

#[test]
fn the_status_comes_from_the_pod_the_server_and_this_machine() {
    let (mut bed, version) = (bed_with_a_pod(), r#"{"gitVersion":"v1.34.0"}"#);
    bed.world.cluster.logs.insert("default/monitor".into(), "steady\n".into());
    bed.world.cluster.server_info.insert("/version".into(), version.into());
    bed.world.operator.set("date", "noon");
    bed.on_pod(["drift"], |call| {
        assert_eq!((call.pod, call.container), (Some(("default", "monitor")), Some("main")));
        Reply::out("2ms")
    });
    bed.on_program(["date"], |call| Reply::out(call.node().fact("date").as_str().unwrap()));
    bed.skip = vec!["monitor", "alarms"];
    let mut notes = bed.run("monitor").assert_unchanged().reports;
    notes.retain(|report| report.starts_with("note: "));
    assert_eq!(notes, ["note: 2ms", "note: steady", &format!("note: {version}"), "note: noon"]);
}

#[test]
fn a_custom_kind_may_have_no_namespace_or_be_missing() {
    let mut bed = bed();
    bed.only = vec!["alarms"];
    bed.world.cluster.cluster_kinds.insert("Alarm".into());
    let mut without = bed.clone();
    bed.world
        .cluster
        .insert(json!({ "apiVersion": "example.com/v1", "kind": "Alarm", "metadata": { "name": "late" } }));
    assert!(bed.world.cluster.get("Alarm", "", "late").unwrap()["metadata"]["namespace"].is_null());
    bed.run("monitor").assert_unchanged();

    without.world.cluster.missing_kinds.insert("Alarm".into());
    assert_eq!(without.run("monitor").failure().code, Code::NotFound);
}

#[test]
fn the_kubeconfig_is_published() {
    let mut bed = bed();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{ "name": "lab", "cluster": { "server": "https://192.0.2.1:6443" } }],
        "users": [{ "name": "admin", "user": { "token": "made-up" } }],
        "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "admin" } }],
    });
    bed.node("wk-1").write("/etc/kubernetes/admin.conf", kubeconfig.to_string()).mode = 0o600;
    bed.run("connect").ok();
    assert!(bed.world.cluster.published.as_ref().unwrap().contains("https://192.0.2.1:6443"));
}

#[test]
fn fakes_start_blank_and_can_be_compared() {
    let world = World::default();
    assert_eq!((world.cluster, world.operator), (Cluster::default(), FakeNode::default()));
    assert!(Outcome::default().clone().changed().is_empty());
}

#[test]
#[should_panic]
fn a_command_with_no_handler_fails_the_test() {
    bed().run("key");
}
