//! Applying manifests, beside `kubectl apply --server-side`.

mod cluster;
mod objects;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};

use self::cluster::Cluster;
use crate::{
    Options,
    contender::Contender::{self, Garboard, Kubectl},
    report::{Report, Samples, Target},
    run::{self, Watch},
};

/// Enough to have one of each kind.
pub const FEWEST_OBJECTS: u32 = 22;
/// kubectl waits a round trip for each object. Where that comes to more than this, it gets one sample.
const LONG_WAIT: Duration = Duration::from_secs(30);

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    for &milliseconds in &options.round_trip_ms {
        for &count in &options.objects {
            race(options, report, count, Duration::from_millis(milliseconds))?;
        }
    }
    Ok(())
}

fn race(options: &Options, report: &mut Report, count: u32, round_trip: Duration) -> Result<()> {
    let (link, speedup) = match round_trip.as_millis() {
        0 => ("loopback".into(), 2.0),
        milliseconds => (format!("{milliseconds} ms round trip"), 5.0),
    };
    let mut cluster = Cluster::start(&options.garboard, round_trip)?;
    let mut sample = |contender: Contender, count: u32, unit: &str, watch: Watch| {
        let what = format!("{}, {count} objects, {link}", contender.name());
        let [new, unchanged] = cluster.sample(contender, count as usize, watch).context(what.clone())?;
        eprintln!("{what}: new {new:.3}, unchanged {unchanged:.3} {unit}");
        anyhow::Ok([new, unchanged])
    };

    let mut contenders = options.contenders(&[Kubectl]);
    for &contender in &contenders {
        sample(contender, FEWEST_OBJECTS, "s (warm-up)", run::time)?;
    }
    let mut times = [(); 2].map(|()| BTreeMap::<_, Samples>::new());
    for _ in 0..options.repeat {
        for &contender in &contenders {
            for (times, seconds) in times.iter_mut().zip(sample(contender, count, "s", run::time)?) {
                times.entry(contender).or_default().add(seconds);
            }
        }
        contenders.retain(|&contender| contender == Garboard || round_trip * count <= LONG_WAIT);
        contenders.rotate_left(1);
    }
    let [new, unchanged] = sample(Garboard, count, "MiB PSS", run::peak_mib)?;

    for (state, times) in ["new", "unchanged"].into_iter().zip(times) {
        let what = format!("{count} {state} objects, {link}");
        if let Some(kubectl) = times.get(&Kubectl) {
            let ratio = kubectl.median() / times[&Garboard].median();
            report.target(format!("{what}: faster than kubectl"), ratio, "×", Target::AtLeast(speedup));
        }
        report.workload(what, times);
    }
    let what = format!("{count} objects, {link}: peak memory");
    report.target(what, new.max(unchanged), " MiB", Target::AtMost(100.0));
    Ok(())
}
