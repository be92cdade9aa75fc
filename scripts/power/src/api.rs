//! Finding the API, also from a machine that has never run a workflow here.

use garboard_sdk::{Reach, prelude::*};

use crate::Settings;

/// Why it doesn't answer, if it doesn't. The connection that the host has is tried first.
pub fn look(settings: &Settings, may_ask: impl Fn(&Node) -> bool) -> Result<Look> {
    let passing = |result: Result<String>| match result {
        Ok(_) => Ok(None),
        Err(error) if matches!(error.code, Code::Stopped | Code::Denied) => Err(error),
        // /readyz lists the checks that pass too.
        Err(error) => {
            let lines = error.message.lines().filter(|line| !line.starts_with("[+]"));
            Ok(Some(lines.collect::<Vec<_>>().join("; ")))
        }
    };
    let Some(mut why) = passing(kubectl::server_info("/readyz"))? else { return Ok(Look::Done(())) };
    let nodes = inventory::nodes("all")?;
    for node in
        nodes.iter().filter(|node| node.is_control_plane() && node.reach == Reach::Ssh && may_ask(node))
    {
        match passing(through(node, settings))? {
            None => return Ok(Look::Done(())),
            Some(cause) => why = cause,
        }
    }
    Ok(Look::NotYet(why))
}

fn through(node: &Node, settings: &Settings) -> Result<String> {
    let kubeconfig = node.file(&settings.kubeconfig).sudo().read_secret()?;
    let kubeconfig = kubeconfig.with_context(|| format!("{} has no {}", node.name, settings.kubeconfig))?;
    kubectl::Connection::from_value(kubeconfig).via(node).publish()?;
    kubectl::server_info("/readyz")
}

/// The stage `api`.
pub fn wait(settings: &Settings) -> Result<()> {
    Wait::new("the API", settings.timeout).every(secs(3)).until(|| look(settings, |_| true))
}

/// For requests that change only what differs. An API that has just started drops some, and so do
/// admission webhooks whose pods are not back yet.
pub fn patiently<T>(what: &str, settings: &Settings, request: impl Fn() -> Result<T>) -> Result<T> {
    Wait::new(what, settings.timeout).every(secs(3)).until(|| match request() {
        Err(error) if error.may_pass() && !run::is_plan() => Ok(Look::NotYet(error.message)),
        answer => answer.map(Look::Done),
    })
}
