//! State, secrets, the inventory, reports and care.

use std::{future::ready, time::Duration};

use garboard_effect::{Report, SecretOp, Store, Wait};

use super::ask;
use crate::{
    Result, Secret, Value, json,
    sys::{from_call, to_call},
    testing::instance,
};

fn lower_secret(secret: &Secret) -> garboard_calls::Secret {
    garboard_calls::Secret(secret.handle.clone())
}

fn lower_stored(scope: &Store, value: Option<&Value>) -> Option<garboard_effect::Value> {
    if let (Store::Durable | Store::Outputs(_), Some(Value::Plain(bytes))) = (scope, value) {
        instance::refuse_secrets("a plain state key", &String::from_utf8_lossy(bytes));
    }
    value.map(to_call)
}

pub fn get_key(scope: &Store, key: &str) -> Result<Option<Value>> {
    let (store, key) = (scope.clone(), key.to_owned());
    Ok(ask!(host => host.state_get(&store, &key))?.map(from_call))
}

pub fn set_key(scope: &Store, key: &str, value: Option<&Value>) -> Result<()> {
    let (store, key, value) = (scope.clone(), key.to_owned(), lower_stored(scope, value));
    ask!(host => host.state_set(&store, &key, value))
}

pub fn swap_key(scope: &Store, key: &str, expected: Option<&[u8]>, value: Option<&Value>) -> Result<bool> {
    let (store, key, old, new) =
        (scope.clone(), key.to_owned(), expected.map(Vec::from), lower_stored(scope, value));
    ask!(host => host.state_swap(&store, &key, old, new))
}

pub fn keys(scope: &Store, prefix: &str) -> Result<Vec<String>> {
    let (store, prefix) = (scope.clone(), prefix.to_owned());
    ask!(host => host.state_keys(&store, &prefix))
}

fn derive(op: SecretOp) -> Result<Value> {
    ask!(host => host.derive(op)).map(from_call)
}

pub fn generate(bytes: u32, encoding: &str) -> Result<Secret> {
    match derive(SecretOp::Generate { bytes, encoding: encoding.into() })? {
        Value::Secret(secret) => Ok(secret),
        Value::Plain(_) => unreachable!("what the gate generates is a secret"),
    }
}

pub fn join(parts: &[Value]) -> Result<Value> {
    derive(SecretOp::Join(parts.iter().map(to_call).collect()))
}

pub fn transform(input: &Value, how: &str) -> Result<Value> {
    derive(SecretOp::Transform { input: to_call(input), how: how.into() })
}

pub fn fill(document: &str) -> Result<Value> {
    derive(SecretOp::Fill(document.parse()?))
}

pub fn merge(document: &Value, patch: &str) -> Result<Value> {
    derive(SecretOp::Merge { document: to_call(document), patch: patch.parse()? })
}

pub fn check(secret: &Secret) -> Result<()> {
    let secret = lower_secret(secret);
    ask!(host => host.check(&secret))
}

pub fn equal(a: &Secret, b: &Secret) -> Result<bool> {
    let (a, b) = (lower_secret(a), lower_secret(b));
    ask!(host => host.equal(&a, &b))
}

pub fn reveal(secret: &Secret) -> Result<Vec<u8>> {
    let secret = lower_secret(secret);
    ask!(host => host.reveal(&secret))
}

pub fn nodes(selector: &str) -> Result<Vec<String>> {
    let selector = selector.to_owned();
    Ok(ask!(host => ready(host.nodes(&selector)))?.iter().map(|node| json!(node).to_string()).collect())
}

fn report(text: &str, report: Report) {
    instance::refuse_secrets("a report", text);
    ask!(host => ready(host.report(report))).unwrap_or_else(|error| panic!("{error}"));
}

pub fn step(text: &str) {
    report(text, Report::Step(text.into()));
}

pub fn progress(done: u64, total: u64) {
    report("", Report::Progress { done, total });
}

pub fn note(text: &str) {
    report(text, Report::Note(text.into()));
}

pub fn warn(text: &str) {
    report(text, Report::Warn(text.into()));
}

pub fn table(title: &str, header: &[String], rows: &[Vec<String>]) {
    let text = format!("{title} {} {}", header.join(" "), rows.concat().join(" "));
    report(&text, Report::Table { title: title.into(), header: header.into(), rows: rows.into() });
}

pub fn begin_wait(what: &str, timeout: Duration, interval: Duration) -> Wait {
    Wait { what: what.into(), started: instance::now(), timeout, interval }
}

pub fn wait_again(wait: &Wait, last_seen: &str) -> Result<()> {
    instance::refuse_secrets("a report", &format!("{}: {last_seen}", wait.what));
    let (wait, last_seen) = (wait.clone(), last_seen.to_owned());
    ask!(host => host.wait_again(&wait, &last_seen))
}

pub fn destroy(what: &str) -> Result<()> {
    instance::refuse_secrets("a report", what);
    instance::with_log(|log| log.reports.push(format!("destroy: {what}")));
    let what = what.to_owned();
    ask!(host => host.destroy(&what))
}

pub fn disrupt(node: &str) -> Result<()> {
    instance::with_log(|log| log.reports.push(format!("disrupt: {node}")));
    let node = node.to_owned();
    ask!(host => host.disrupt(&node))
}
