//! State, secrets, the inventory, reports and care.

use std::time::Duration;

use garboard_calls::Store;

pub use super::wit::report::{note, progress, step, table, warn};
use super::{
    lift, lift_secret, lower_secret,
    wit::{self, care, inventory, report, secrets, state, types},
};
use crate::{
    Result, Secret, Value,
    sys::{from_call, milliseconds, to_call},
};

fn lower_value(value: &Value) -> types::Value {
    super::lower_value(&to_call(value))
}

fn lift_value(value: types::Value) -> Value {
    from_call(super::lift_value(value))
}

fn open(scope: &Store) -> state::Store {
    match scope {
        Store::Durable => state::Store::durable(),
        Store::ThisRun => state::Store::this_run(),
        Store::Outputs(workflow) => state::Store::outputs(workflow.as_deref()),
    }
}

pub fn get_key(scope: &Store, key: &str) -> Result<Option<Value>> {
    Ok(lift(open(scope).get(key))?.map(lift_value))
}

pub fn set_key(scope: &Store, key: &str, value: Option<&Value>) -> Result<()> {
    lift(open(scope).set(key, value.map(lower_value).as_ref()))
}

pub fn swap_key(scope: &Store, key: &str, expected: Option<&[u8]>, value: Option<&Value>) -> Result<bool> {
    lift(open(scope).swap(key, expected, value.map(lower_value).as_ref()))
}

pub fn keys(scope: &Store, prefix: &str) -> Result<Vec<String>> {
    lift(open(scope).keys(prefix))
}

pub fn generate(bytes: u32, encoding: &str) -> Result<Secret> {
    lift(secrets::generate(bytes, encoding)).map(lift_secret)
}

pub fn join(parts: &[Value]) -> Result<Value> {
    lift(secrets::join(&parts.iter().map(lower_value).collect::<Vec<_>>())).map(lift_value)
}

pub fn transform(input: &Value, how: &str) -> Result<Value> {
    lift(secrets::transform(&lower_value(input), how)).map(lift_value)
}

pub fn check(secret: &Secret) -> Result<()> {
    lift(secrets::check(&lower_secret(secret)))
}

pub fn fill(document: &str) -> Result<Value> {
    lift(secrets::fill(document)).map(lift_value)
}

pub fn merge(document: &Value, patch: &str) -> Result<Value> {
    lift(secrets::merge(&lower_value(document), patch)).map(lift_value)
}

pub fn equal(a: &Secret, b: &Secret) -> Result<bool> {
    lift(secrets::equal(&lower_secret(a), &lower_secret(b)))
}

pub fn reveal(secret: &Secret) -> Result<Vec<u8>> {
    lift(wit::reveal::text(&lower_secret(secret)))
}

pub fn nodes(selector: &str) -> Result<Vec<String>> {
    lift(inventory::nodes(selector))
}

pub fn begin_wait(what: &str, timeout: Duration, interval: Duration) -> report::Wait {
    report::Wait::new(what, milliseconds(timeout), milliseconds(interval))
}

pub fn wait_again(pace: &report::Wait, last_seen: &str) -> Result<()> {
    lift(pace.again(last_seen))
}

pub fn destroy(what: &str) -> Result<()> {
    lift(care::destroy(what))
}

pub fn disrupt(node: &str) -> Result<()> {
    lift(care::disrupt(node))
}

pub fn call_operation(name: &str, input: &str) -> Result<String> {
    lift(wit::operations::call(name, input))
}

pub fn answer_operation(output: &str) {
    wit::operations::answer(output);
}
