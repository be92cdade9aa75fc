//! Declarations, and the order in which stages run.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

use crate::each;

fn work(node: &Node) -> Result<Output> {
    node.change(["do", &node.name]).run()
}

#[test]
fn batches_roll_through_a_group_in_the_listed_order() {
    let mut bed = bed!(
        Stage::once("pick", |_: &NoSettings| state::this_run().set_json("old", &["wk-10", "wk-1", "wk-2"])),
        each("drain", work).nodes_from("old").group("upgrade").rolling(2),
        each("back", work).nodes_from("old").group("upgrade"),
        each("never", work).nodes_from("unset"),
        each("end", work).nodes(["late"]),
    );
    bed.add_node("wk-10", ["late"]);
    bed.add_node("wk-2", ["late"]);
    bed.add_node("wk-3", []);
    assert_eq!(
        bed.apply().ok().order().join(", "),
        "pick, drain on wk-10, drain on wk-1, back on wk-10, back on wk-1, drain on wk-2, back on wk-2, \
         end on wk-2, end on wk-10"
    );
}

#[test]
fn keep_going_drops_only_the_failed_node() {
    let mut bed = bed!(each("a", work).keep_going(), each("b", work));
    bed.add_node("wk-2", []);
    bed.node("wk-1").unreachable = true;
    let outcome = bed.apply();
    assert_eq!(outcome.order(), ["a on wk-1", "a on wk-2", "b on wk-2"]);
    assert_eq!(outcome.failure().code, Code::Unreachable);
}

#[test]
fn a_failure_is_retried_and_an_unknown_outcome_is_not() {
    let mut bed = bed!(each("a", work).retries(2, secs(20)));
    bed.on(["do"], |_| Reply::fail(1, ""));
    assert_eq!((bed.apply().changes.len(), bed.world.now), (3, secs(40)));
    bed.on(["do"], |_| Reply::error(Code::Unknown));
    assert_eq!(bed.apply().changes.len(), 1);
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    names: OneOrMany<String>,
    dns: Dns,
}

#[derive(Deserialize, JsonSchema)]
struct Dns {
    server: Value,
    mode: Mode,
}

fn computed() -> Workflow<Settings> {
    let dns = |node: &Node, dns: &Dns| node.file("dns").mode(dns.mode).write(&dns.server).map(drop);
    let action = Action::new("apply", "").stages([Stage::each("dns", dns).settings_at("/dns")]).stages_from(
        |settings: &Settings| {
            let note = |settings: &Settings| format!("{} {:o}", run::stage(), settings.dns.mode.0);
            let stage = |name| {
                Stage::once(name, move |settings| {
                    report::note(note(settings));
                    Ok(())
                })
            };
            Ok(settings.names.iter().map(stage).collect())
        },
    );
    Workflow::new("test", "1").wants(Permission::Exec, ["all"]).action(action)
}

#[test]
fn stages_can_be_computed_and_take_a_part_of_the_settings() {
    let mut bed = Bed::new(computed, json!({ "names": "one", "dns": { "server": "a", "mode": "640" } }));
    bed.add_node("wk-1", []);
    bed.secret("dns", "from-a-secret");
    bed.overrides.push(("wk-1".into(), json!({ "dns": { "server": { "secret": "dns" } } })));
    assert_eq!(bed.apply().ok().reports, ["note: one 640"]);
    assert_eq!(bed.node("wk-1").text("dns").unwrap(), "from-a-secret");
}

#[test]
fn the_schema_refuses_unknown_keys_at_every_depth() {
    let schema = &computed().describe()["settings"];
    let dns = &schema["$defs"]["Dns"];
    for object in [schema, dns, &dns["properties"]["server"]] {
        assert_eq!(object["additionalProperties"], false);
    }
    assert_eq!(dns["properties"]["server"]["required"], json!(["secret"]));
}

#[test]
fn ambiguous_values_are_refused() {
    assert!(Mode::deserialize(json!(644)).is_err() && Mode::deserialize(json!("0688")).is_err());
    assert!(Value::deserialize(json!(1.10)).is_err() && TimeSpan::deserialize(json!("5")).is_err());
    assert_eq!(TimeSpan::deserialize(json!("1h 30m")).unwrap().0, mins(90));
}

#[test]
fn a_failure_lets_its_stage_finish_unless_it_is_disruptive() {
    let plain = bed!(each("a", work), each("b", work));
    let disruptive = bed!(each("a", work).disruptive(), each("b", work));
    for (mut bed, order) in [(plain, "a on wk-1, a on wk-2"), (disruptive, "a on wk-1")] {
        bed.add_node("wk-2", []);
        bed.node("wk-1").unreachable = true;
        assert_eq!(bed.apply().order().join(", "), order);
    }
}

#[test]
fn only_and_skip_take_stages_and_groups() {
    let mut bed = bed!(each("a", work).group("first"), each("b", work).group("first"), each("c", work));
    (bed.only, bed.skip) = (vec!["first"], vec!["a"]);
    assert_eq!(bed.apply().ok().order(), ["b on wk-1"]);
}

#[test]
fn only_a_withheld_command_excuses_a_missing_file() {
    fn needs(node: &Node) -> Result<Vec<u8>> {
        node.file("made").read()?.context("it is missing")
    }
    let mut bed =
        bed!(each("write", |node| node.file("other").write("")), each("run", work), each("read", needs));
    assert_eq!(bed.plan("apply").ok().known_after_apply(), ["read on wk-1"]);
    bed.skip = vec!["run"];
    assert_eq!(bed.plan("apply").failure().message, "it is missing");
}

#[test]
fn a_needed_key_that_no_stage_has_set_is_an_error() {
    fn workflow() -> Workflow<NoSettings> {
        let read = Stage::once("read", |_: &NoSettings| state::this_run().need_text("address").map(drop));
        Workflow::new("site", "1.0.0").action(Action::new("apply", "").stages([read]))
    }
    let outcome = Bed::new(workflow, json!({})).apply();
    assert!(
        outcome.failure().message.contains("has set `address`; the one that does may have been left out")
    );
}

#[test]
fn the_disruption_limit_cuts_a_batch_and_holds_across_runs() {
    let mut bed = bed!(each("drain", work).disruptive().group("g").rolling(9), each("back", work).group("g"));
    bed.add_node("wk-2", []);
    assert_eq!(
        bed.apply().ok().order().join(", "),
        "drain on wk-1, back on wk-1, drain on wk-2, back on wk-2"
    );
    bed.on(["do", "wk-1"], |_| Reply::error(Code::Unknown));
    assert_eq!(bed.apply().failure().code, Code::Unknown);
    bed.chosen = Some(vec!["wk-2".into()]);
    assert!(bed.apply().failure().message.contains("while wk-1 may still be down"));
}

#[test]
fn settings_are_checked_against_the_schema() {
    let mut bed =
        Bed::new(computed, json!({ "names": "one", "dns": { "server": "a", "mode": "640", "port": 53 } }));
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("port") && outcome.stages.is_empty(), "{}", outcome.failure());
}

#[test]
fn a_stage_that_passes_its_timeout_ends_the_run() {
    let mut bed = bed!(each("a", work).timeout(secs(10)));
    bed.on(["do"], |_| Reply::ok().after(mins(5)));
    assert_eq!((bed.apply().failure().code, bed.world.now), (Code::Timeout, secs(10)));
}
