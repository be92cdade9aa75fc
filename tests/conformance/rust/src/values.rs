use garboard_sdk::prelude::*;

use crate::{Settings, code, say};

pub fn state(settings: &Settings) -> Result<()> {
    let (kept, text) = (state::durable(), |value: Option<String>| value.unwrap_or("none".into()));
    kept.set("a/1", "one")?;
    say("store.durable store.set store.get", text(kept.get_text("a/1")?));
    let swap = |expected: Option<&[u8]>| kept.swap("a/2", expected, Some("two".into()));
    say("store.swap", format!("{} {} {}", swap(None)?, swap(None)?, swap(Some(b"two"))?));
    kept.set("b", "")?;
    say("store.keys", kept.keys("a/")?.join(" "));
    kept.delete("a/1")?;
    say("store.set", text(kept.get_text("a/1")?));
    say("store.set", code(kept.set("secret", &settings.token)));

    state::this_run().set("secret", &settings.token)?;
    say("store.this-run", state::this_run().need_secret("secret")?.equals(&settings.token)?);
    state::outputs().set("offer", "three")?;
    say("store.outputs", text(state::outputs_of("conformance").get_text("offer")?));
    say("store.outputs", code(state::outputs_of("other").set("offer", "four")));
    Ok(())
}

pub fn secrets(settings: &Settings) -> Result<()> {
    let (one, other) = (secrets::random_hex(16)?, secrets::random_hex(16)?);
    say("generate equal", format!("{} {}", one.equals(&one)?, one.equals(&other)?));
    say("join", join!("a", "b")?.into_text()?);
    say("join equal", code(join!("open ", &one)?.into_secret()?.equals(&settings.token)));
    say("transform", Value::from("hi").base64()?.into_text()?);
    say("transform", Value::from(r#"{"a": ["x"]}"#).pointer("/a/0")?.into_text()?);
    say("transform", code(Value::from("{}").pointer("/absent")));
    say("transform", json!(json::all_from_yaml("a: 1\n---\n---\nb\n")?));
    say("check", code(settings.token.check()));
    say("fill", secrets::fill_json(&json!({ "a": "b" }))?.into_text()?);
    say("fill equal", code(secrets::fill_json(&json!({ "a": one }))?.into_secret()?.equals(&one)));
    say(
        "merge",
        Value::from("a: 1\n").merged(&json!({ "b": 2 }))?.into_text()?.trim_end().replace('\n', ", "),
    );
    Ok(())
}

pub fn reveal(settings: &Settings) -> Result<()> {
    say("text", settings.token.reveal()?.len());
    say("text", code(secrets::random_hex(16)?.reveal()));
    Ok(())
}

pub fn inventory(_: &Settings) -> Result<()> {
    say("nodes", inventory::nodes("all")?.iter().map(|node| &*node.name).collect::<Vec<_>>().join(" "));
    let node = inventory::first("worker")?;
    let rack = node.var::<u32>("rack")?.unwrap_or_default();
    say(
        "nodes",
        format!("{} {} {} {rack}", node.cluster_address, node.groups.join(" "), node.labels["disk"]),
    );
    Ok(())
}

pub fn report(node: &Node, _: &Settings) -> Result<()> {
    report::step("a step");
    report::progress(1, 3);
    report::warn("a warning");
    report::table("Disks", ["node", "size"], [[node.name.clone(), "1T".into()]]);
    println!("a printed line");
    say(
        "step progress warn table note",
        format!("{} {} {}", run::environment(), run::action(), run::is_plan()),
    );
    let mut looks = 0;
    Wait::new("the third look", secs(60)).every(millis(10)).until(|| {
        looks += 1;
        Ok(looks == 3)
    })?;
    let never = Wait::new("the tide", millis(50)).every(millis(10)).until(|| Ok(false));
    say("wait wait.again", format!("{looks} {}", code(never)));
    Ok(())
}

pub fn care(node: &Node, _: &Settings) -> Result<()> {
    say("disrupt", code(care::disrupt(node)));
    say("destroy", code(care::destroy("the old disk")));
    Ok(())
}
