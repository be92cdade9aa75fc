//! State, the inventory, reports and care.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    Code, Result, Value, ensure, json,
    sys::Scope,
    testing::{
        Stored,
        engine::selected,
        machine::{Machine, call, with},
    },
};

fn store<'a>(machine: &'a mut Machine, scope: &Scope) -> &'a mut BTreeMap<String, Stored> {
    match scope {
        Scope::ThisRun => &mut machine.this_run,
        Scope::Durable => &mut machine.view().durable,
        Scope::Outputs(None) => &mut machine.view().outputs,
        Scope::Outputs(Some(workflow)) => machine.view().outputs_of.entry(workflow.clone()).or_default(),
    }
}

pub fn get_key(scope: &Scope, key: &str) -> Result<Option<Value>> {
    call(|machine| {
        let found = store(machine, scope).get(key).cloned();
        Ok(found.map(|kept| machine.vault.value(kept.content, kept.is_secret)))
    })
}

pub fn set_key(scope: &Scope, key: &str, value: Option<&Value>) -> Result<()> {
    ensure!(
        !matches!(scope, Scope::Outputs(Some(_))),
        Code::Denied,
        "another workflow's outputs can only be read"
    );
    call(|machine| {
        let lasts = !matches!(scope, Scope::ThisRun);
        if let Some(Value::Plain(bytes)) = value.filter(|_| lasts) {
            machine.vault.assert_no_leak("a plain state key", &String::from_utf8_lossy(bytes));
        }
        let new = value.map(|value| Stored {
            content: machine.vault.bytes(value),
            is_secret: matches!(value, Value::Secret(_)),
        });
        match new {
            Some(new) => store(machine, scope).insert(key.into(), new),
            None => store(machine, scope).remove(key),
        };
        if lasts {
            machine.checkpoint();
        }
        Ok(())
    })
}

pub fn swap_key(scope: &Scope, key: &str, expected: Option<&[u8]>, value: Option<&Value>) -> Result<bool> {
    let holds = match get_key(scope, key)? {
        None => expected.is_none(),
        Some(Value::Plain(bytes)) => expected == Some(&bytes),
        Some(Value::Secret(_)) => false,
    };
    if holds {
        set_key(scope, key, value)?;
    }
    Ok(holds)
}

pub fn keys(scope: &Scope, prefix: &str) -> Result<Vec<String>> {
    call(|machine| Ok(store(machine, scope).keys().filter(|key| key.starts_with(prefix)).cloned().collect()))
}

pub fn nodes(selector: &str) -> Result<Vec<String>> {
    with(|machine| {
        Ok(selected(&machine.world, &[selector]).iter().map(|node| json!(node).to_string()).collect())
    })
}

pub fn step(text: &str) {
    with(|machine| machine.report("step", text));
}

pub fn progress(done: u64, total: u64) {
    with(|machine| machine.report("progress", &format!("{done} of {total}")));
}

pub fn note(text: &str) {
    with(|machine| machine.report("note", text));
}

pub fn warn(text: &str) {
    with(|machine| machine.report("warn", text));
}

pub fn table(title: &str, header: &[String], rows: &[Vec<String>]) {
    let rows: String = rows.iter().map(|row| format!("\n{}", row.join(" | "))).collect();
    with(|machine| machine.report("table", &format!("{title}\n{}{rows}", header.join(" | "))));
}

pub struct Pace {
    what: String,
    end: Duration,
    interval: Duration,
}

pub fn begin_wait(what: &str, timeout: Duration, interval: Duration) -> Pace {
    with(|machine| Pace { what: what.into(), end: machine.world.now + timeout, interval })
}

pub fn wait_again(pace: &Pace, last_seen: &str) -> Result<()> {
    call(|machine| {
        machine.vault.assert_no_leak("a report", &format!("{}: {last_seen}", pace.what));
        machine.pause(&pace.what, last_seen, pace.end, pace.interval)
    })
}

pub fn destroy(what: &str) -> Result<()> {
    call(|machine| {
        machine.report("destroy", what);
        ensure!(
            machine.is_plan() || !machine.refuses_consent,
            Code::Waiting,
            "destroying {what} needs consent"
        );
        Ok(())
    })
}

pub fn disrupt(node: &str) -> Result<()> {
    call(|machine| machine.report("disrupt", node));
    Ok(())
}
