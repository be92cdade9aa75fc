use super::*;

fn bed() -> Bed {
    let mut bed = bare(json!([]));
    for (fact, value) in [
        ("Id", "app.service"),
        ("LoadState", "loaded"),
        ("ActiveState", "inactive"),
        ("enablement", "disabled"),
    ] {
        node(&mut bed).set(fact, value);
    }
    on_look(&mut bed, "look at the unit", |node, _| listed(node, ""));
    bed.on(["systemctl", "status"], |_| Reply::out("app[7]: bad config").status(3));
    bed.on(["systemctl"], |call| {
        let (verb, is_now) = (call.argv[1].clone(), call.argv.contains(&"--now".into()));
        let node = call.node();
        match verb.as_str() {
            "enable" => node.set("enablement", "enabled"),
            "disable" | "unmask" => node.set("enablement", "disabled"),
            "mask" => node.set("enablement", "masked"),
            "daemon-reload" => node.set("stale", Json::Null),
            _ => {}
        }
        if matches!((verb.as_str(), is_now), ("start" | "restart", _) | ("enable", true)) {
            node.set("ActiveState", if node.fact("crashes").is_null() { "active" } else { "failed" });
        } else if verb == "stop" || is_now {
            node.set("ActiveState", "inactive");
        }
        Reply::ok()
    });
    bed
}

fn app(mut arguments: Json) -> Json {
    arguments["name"] = "app".into();
    json!({ "service": arguments })
}

fn with_handler(bed: &mut Bed, mut handler: Json) {
    bed.settings =
        settings(json!({ "file": { "path": "/etc/app.conf", "content": "1" }, "notify": "follow" }));
    (handler["name"], handler["sudo"]) = ("follow".into(), true.into());
    bed.settings["handlers"] = json!([handler]);
}

#[test]
fn a_unit_goes_through_all_its_states() {
    let mut bed = bed();
    node(&mut bed).set("stale", "");
    let on = json!({ "state": "running", "enabled": true });
    assert_eq!(sweep(&mut bed, app(on.clone())), ["systemctl daemon-reload", "systemctl enable --now app"]);
    let off = app(json!({ "state": "stopped", "enabled": false, "masked": true }));
    assert_eq!(sweep(&mut bed, off), ["systemctl disable --now app", "systemctl mask app"]);
    assert_refused(&mut bed, app(on), "add `masked: false`");
    let back = app(json!({ "state": "running", "masked": false }));
    assert_eq!(sweep(&mut bed, back), ["systemctl unmask app", "systemctl start app"]);
}

#[test]
fn an_alias_stands_for_its_unit_and_a_static_unit_counts_as_enabled() {
    let mut bed = bed();
    node(&mut bed).set("Id", "real.service");
    assert_eq!(sweep(&mut bed, app(json!({ "enabled": true }))), ["systemctl enable real.service"]);
    node(&mut bed).set("enablement", "static");
    bed.apply().assert_unchanged();
}

#[test]
fn a_missing_unit_fails_an_apply_but_not_a_plan_and_counts_as_stopped() {
    let mut bed = bed();
    node(&mut bed).set("LoadState", "not-found");
    assert_refused(&mut bed, app(json!({ "state": "running" })), "no unit `app`");
    assert_eq!(bed.plan("apply").ok().changed(), ["web-1: systemctl start app"]);
    bed.settings = settings(app(json!({ "state": "stopped", "enabled": false })));
    bed.apply().assert_unchanged();
}

#[test]
fn a_handler_restarts_once_and_stays_owed_if_the_unit_then_ends() {
    let mut bed = bed();
    with_handler(&mut bed, app(json!({ "state": "restarted" })));
    let mut crashing = bed.clone();
    assert_eq!(bed.sweep("apply").changed()[1..], ["web-1: systemctl restart app"]);

    node(&mut crashing).set("crashes", "");
    let message = crashing.apply().failure().message.clone();
    assert!(message.contains("started, and then ended") && message.contains("bad config"), "{message}");
    node(&mut crashing).set("crashes", Json::Null);
    assert_eq!(crashing.apply().ok().changed(), ["web-1: systemctl restart app"]);
}

fn rebooting() -> Bed {
    let mut bed = bare(json!([]));
    node(&mut bed).set("boot", "first");
    on_look(&mut bed, "look at the boot", |node, _| listed(node, ""));
    bed.on(["cat", "/proc/sys/kernel/random/boot_id"], |call| {
        Reply::out(call.node().fact("boot").as_str().unwrap())
    });
    bed.on(["systemctl", "is-system-running"], |_| Reply::out("degraded").status(1));
    bed.on(["systemctl", "reboot"], |call| {
        let next = format!("after-{}", call.node().fact("boot").as_str().unwrap());
        call.node().set("boot", next);
        call.node().set("needed", Json::Null);
        Reply::error(Code::Unknown)
    });
    bed
}

#[test]
fn no_interruption_makes_a_node_reboot_twice() {
    let [mut step, mut handler, mut if_needed] = std::array::from_fn(|_| rebooting());
    step.settings = settings(json!({ "reboot": {} }));
    step.recurring();
    with_handler(&mut handler, json!({ "reboot": {} }));
    if_needed.settings = settings(json!({ "reboot": { "if_needed": true } }));
    assert!(if_needed.apply().assert_unchanged().reports.is_empty());
    node(&mut if_needed).set("needed", "");
    for mut bed in [step, handler, if_needed] {
        assert!(bed.plan("apply").ok().known_after_apply().is_empty());
        assert!(bed.sweep("apply").reports.contains(&"disrupt: web-1".into()));
        assert_eq!(node(&mut bed).fact("boot"), "after-first");
    }
}
