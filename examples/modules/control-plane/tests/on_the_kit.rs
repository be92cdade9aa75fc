use control_plane::workflow;
use garboard_sdk::{
    prelude::*,
    testing::{Bed, HttpReply, Reply},
};

fn bed() -> Bed {
    let mut bed = Bed::new(workflow, json!({ "programs": "/opt/bin" }));
    for number in 1..=3 {
        let node = bed.add_node(&format!("cp-{number}"), (number < 3).then_some("control-plane"));
        node.info.cluster_address = format!("127.0.0.{number}");
    }
    bed.world.cluster.unreachable = true;
    bed.on(["openssl"], |call| Reply::out(call.world.random(64)));
    bed.on(["tail"], |_| Reply::out("bind: address already in use\n"));
    for name in ["etcd", "kube-apiserver"] {
        bed.on_label(&format!("status {name}"), move |call| Reply::ok_if(call.node().fact(name).is_string()));
        bed.on_label(&format!("restart {name}"), move |call| {
            let flags = call.node().text(&format!("control-plane/{name}.flags"));
            call.node().set(name, flags);
            Reply::ok()
        });
        bed.on_label(&format!("stop {name}"), move |call| {
            call.node().set(name, Json::Null);
            Reply::ok()
        });
    }
    bed.on_http("GET", "http://", |call| {
        let members = call.world.nodes.values().filter(|node| node.fact("etcd").is_string()).count();
        if members >= 2 { HttpReply::new(200, "") } else { HttpReply::error(Code::Unreachable) }
    });
    bed.on_http("GET", "https://", |call| {
        let node = call.world.node(call.via.unwrap());
        if node.fact("kube-apiserver").is_null() {
            return HttpReply::error(Code::Unreachable);
        }
        let token = call.headers["authorization"].trim_start_matches("Bearer ");
        HttpReply::new(
            if node.text("control-plane/tokens.csv").unwrap().starts_with(token) { 200 } else { 401 },
            "",
        )
    });
    bed.controller(|world| world.cluster.unreachable = world.node("cp-1").fact("kube-apiserver").is_null());
    bed
}

#[test]
fn it_comes_up_and_goes_down_through_any_interruption() {
    let mut bed = bed();
    bed.sweep("apply");
    assert_eq!(bed.world.cluster.get("ConfigMap", "demo", "greeting").unwrap()["data"]["text"], "hello");
    let token = bed.node("cp-1").text("control-plane/originals/token").unwrap();
    assert!(bed.world.cluster.published.as_ref().unwrap().contains(&format!(r#""token":"{token}""#)));
    assert!(bed.node("cp-3").fact("kube-apiserver").is_null());
    bed.plan("apply").assert_unchanged();

    bed.sweep("stop");
    assert!(bed.world.nodes.values().all(|node| node.files.is_empty() && node.facts.is_empty()));
    assert!(bed.world.durable.is_empty());
}

#[test]
fn a_broken_file_is_mended_alone() {
    let mut bed = bed();
    bed.apply().ok();
    bed.node("cp-2").write("control-plane/server.crt", "junk");
    let outcome = bed.sweep("apply");
    assert_eq!(outcome.changed()[0], "cp-2: write control-plane/server.crt");
    assert!(outcome.changed()[1].ends_with("restart control-plane kube-apiserver /opt/bin"));
    assert_eq!(outcome.changes.len(), 2);
}

#[test]
fn a_plan_on_blank_nodes_shows_the_files_and_touches_nothing() {
    let mut bed = bed();
    let before = bed.world.clone();
    let plan = bed.plan("apply").ok();
    assert!(plan.changed().contains(&"cp-2: write control-plane/kube-apiserver.flags".into()));
    assert!(plan.known_after_apply().contains(&"workloads".into()));
    assert_eq!(before.differences(&bed.world), [""; 0]);
}

#[test]
fn other_members_and_outside_addresses_are_refused() {
    let mut bed = bed();
    bed.apply().ok();
    bed.add_node("cp-4", []);
    assert!(bed.apply().failure().message.contains("no authentication"));
    bed.node("cp-4").info.cluster_address = "127.0.0.4".into();
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("start afresh") && outcome.changes.is_empty());
}

#[test]
fn a_server_that_never_answers_shows_its_log() {
    let mut bed = bed();
    bed.on_label("restart kube-apiserver", |_| Reply::ok());
    assert_eq!(bed.apply().failure().details, Some(json!({ "output": "bind: address already in use" })));
}
