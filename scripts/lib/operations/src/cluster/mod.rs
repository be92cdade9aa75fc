//! Objects and charts in a cluster.

pub mod apply;
pub mod drain;
pub mod evidence;
pub mod helm;
pub mod kustomize;
pub mod later;
pub mod objects;
pub mod set;
pub mod wait;

use garboard_sdk::syntax;

use crate::{prelude::*, refusal::require};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::once("apply", "Applies local manifests", apply::run).check(apply::check),
        Operation::once("objects", "Applies objects that are written in place", objects::run)
            .check(objects::check),
        Operation::once("kustomize", "Applies what kustomize builds", kustomize::run).check(kustomize::check),
        Operation::once("helm", "Installs, upgrades or uninstalls a chart", helm::run).check(helm::check),
        Operation::once("wait", "Waits until objects are in some state", wait::run).check(wait::check),
        Operation::on_node("drain", "Takes a node's pods off it, or puts it back in service", drain::run)
            .check(drain::check),
    ]
}

fn check_namespace(namespace: Option<&str>) -> Result<()> {
    let is_name = |name: &str| syntax::is_dns_name(name) && !name.contains('.');
    require(
        namespace.is_none_or(is_name),
        "/namespace",
        "a namespace is at most 63 lower-case letters, digits and `-`",
    )
}

fn check_timeout(timeout: Option<TimeSpan>) -> Result<()> {
    require(timeout.is_none_or(|span| !span.0.is_zero()), "/timeout", "`timeout` must be more than 0")
}
