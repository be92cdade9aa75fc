//! What it costs a module to call an operation across the WIT, beyond the operation's own work.

use std::fs;

use anyhow::{Result, ensure};
use garboard_bed::guests;
use serde_json::json;

use crate::{
    Options, contender,
    report::{Report, Samples, Target},
    run,
    site::Site,
};

const CALLS: u32 = 1000;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let (site, module) = (Site::local()?, guests::build("caller")?);
    let seconds = |by_operation: bool| {
        let doomed = site.controller().join("doomed");
        fs::write(&doomed, "")?;
        let settings = json!({ "path": "doomed", "times": CALLS, "by_operation": by_operation });
        let workflow = json!({ "use": module, "allow": "requested", "with": settings });
        let apply = contender::apply(&options.garboard, &site, workflow)?;
        let seconds = run::logged(vec![apply], &site.controller(), run::time)?;
        ensure!(!doomed.exists(), "the file was not removed");
        eprintln!(
            "{CALLS} calls, {}: {seconds:.3} s",
            if by_operation { "of an operation" } else { "of the host" }
        );
        Ok(seconds)
    };
    // It fills the compile cache.
    seconds(true)?;
    let mut added = Samples::default();
    for _ in 0..options.repeat {
        added.add((seconds(true)? - seconds(false)?) * 1000.0 / f64::from(CALLS));
    }
    report.target("a call across the WIT adds".into(), added.median(), " ms", Target::AtMost(1.0));
    Ok(())
}
