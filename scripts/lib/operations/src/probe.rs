//! `probe`: waits until a URL answers well.

use std::time::Duration;

use garboard_sdk::syntax;

use crate::prelude::*;

pub const PATIENCE: Duration = mins(1);

pub fn operations() -> Vec<Operation> {
    vec![Operation::once("probe", "Waits until a URL answers well", until_it_passes).check(check)]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "url"))]
pub struct Probe {
    /// It is asked every second. Redirects are not followed.
    pub url: String,
    /// The node to dial from [the call's node, or else the operator's machine].
    #[schemars(extend("x-selects" = "node"))]
    pub via: Option<String>,
    /// The statuses that pass [200 to 399].
    pub status: Option<OneOrMany<u16>>,
    /// Accepts any server certificate.
    #[serde(default)]
    pub insecure: bool,
    /// How long to wait [1m].
    pub timeout: Option<TimeSpan>,
}

fn check(probe: &Probe) -> Result<()> {
    if let Some(fault) = syntax::url_fault(&probe.url.to_lowercase(), &["http", "https"]) {
        return Err(Error::in_settings("/url", fault));
    }
    let are_statuses =
        |list: &[u16]| !list.is_empty() && list.iter().all(|status| (100..600).contains(status));
    if !probe.status.as_deref().is_none_or(are_statuses) {
        return Err(Error::in_settings("/status", "it needs statuses from 100 to 599"));
    }
    Ok(())
}

pub fn until_it_passes(call: &Call, probe: &Probe) -> Result<Changed> {
    let patience = probe.timeout.map_or(PATIENCE, Duration::from);
    let mut request = http::get(&probe.url).timeout(patience.min(secs(10)));
    let via = probe.via.as_deref().map(inventory::first).transpose().context("`via`")?;
    if let Some(node) = via.as_ref().or(call.node.as_ref()) {
        request = request.via(node);
    }
    if probe.insecure {
        request = request.insecure();
    }
    let passes = |status| match &probe.status {
        Some(statuses) => statuses.contains(&status),
        None => (200..400).contains(&status),
    };
    wait(&probe.url, patience, || request.clone().probe(passes))?;
    Ok(false.into())
}
