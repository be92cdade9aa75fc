//! `probe`: waits until a URL answers well.

use std::time::Duration;

use garboard_sdk::prelude::*;

use crate::settings::Step;

pub fn patience(step: &Step) -> Duration {
    step.timeout.map_or(mins(1), Duration::from)
}

pub fn until_it_passes(node: Option<&Node>, step: &Step, url: &str) -> Result<()> {
    let mut request = http::get(url).timeout(patience(step).min(secs(10)));
    let via = step.via.as_deref().map(inventory::first).transpose().context("`via`")?;
    if let Some(node) = via.as_ref().or(node) {
        request = request.via(node);
    }
    if step.insecure {
        request = request.insecure();
    }
    let passes = |status| match &step.status {
        Some(statuses) => statuses.contains(&status),
        None => (200..400).contains(&status),
    };
    wait(url, patience(step), || request.clone().probe(passes))
}
