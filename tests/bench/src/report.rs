//! The figures, as Markdown.

use std::{collections::BTreeMap, fmt, fs, process::Command, thread};

use anyhow::{Context, Result};
use clap::ValueEnum;
use garboard_bed::sshd::output_of;

use crate::{Options, contender::Contender};

/// In rising order.
#[derive(Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, sample: f64) {
        self.0.insert(self.0.partition_point(|other| *other < sample), sample);
    }

    /// # Panics
    /// If there are none.
    pub fn median(&self) -> f64 {
        self.0[(self.0.len() - 1) / 2].midpoint(self.0[self.0.len() / 2])
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// A count that is worked out from times, and so may be a quarter off.
    About(f64),
}

impl Target {
    fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtMost(limit) => figure <= limit,
            Self::AtLeast(limit) => figure >= limit,
            Self::About(count) => (figure - count).abs() <= 0.25,
        }
    }
}

pub struct Report {
    setting: String,
    workloads: Vec<(String, BTreeMap<Contender, Samples>)>,
    targets: Vec<String>,
}

impl Report {
    pub fn new(options: &Options) -> Result<Self> {
        let garboard = output_of(Command::new(&options.garboard).arg("--version"))?;
        let ssh = Command::new("ssh").arg("-V").output().context("run ssh")?.stderr;
        let processors =
            fs::read_to_string("/proc/cpuinfo").context("read /proc/cpuinfo; this needs Linux")?;
        let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let load = fs::read_to_string("/proc/loadavg")?;
        let setting = format!(
            "{garboard}; {}; {} cores of {}, with a load of {} at the start. Medians of {}; files of {} bytes.",
            String::from_utf8_lossy(&ssh).split([' ', ',']).next().unwrap_or_default(),
            thread::available_parallelism()?,
            model.map_or(std::env::consts::ARCH, |(_, name)| name),
            load.split(' ').next().unwrap_or_default(),
            options.repeat,
            options.file_bytes,
        );
        Ok(Self { setting, workloads: Vec::new(), targets: Vec::new() })
    }

    pub fn workload(&mut self, name: String, times: BTreeMap<Contender, Samples>) {
        self.workloads.push((name, times));
    }

    /// A figure that has no target.
    pub fn figure(&mut self, what: String, figure: f64, unit: &str) {
        self.targets.push(format!("| {what} | {figure:.2}{unit} | | |"));
    }

    pub fn target(&mut self, what: String, figure: f64, unit: &str, target: Target) {
        let wanted = match target {
            Target::AtMost(limit) => format!("at most {limit}{unit}"),
            Target::AtLeast(limit) => format!("at least {limit}{unit}"),
            Target::About(count) => format!("{count}{unit}"),
        };
        let verdict = if target.is_met_by(figure) { "yes" } else { "**no**" };
        self.targets.push(format!("| {what} | {figure:.2}{unit} | {wanted} | {verdict} |"));
    }

    fn write_workloads(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut columns = Contender::value_variants().to_vec();
        columns.retain(|column| self.workloads.iter().any(|(_, times)| times.contains_key(column)));
        let names: String = columns.iter().map(|column| format!(" {} |", column.name())).collect();
        writeln!(out, "\nWall time over the floor's, where it ran, then the median and range in seconds.\n")?;
        writeln!(out, "| workload |{names}\n|---|{}", "---|".repeat(columns.len()))?;
        for (name, times) in &self.workloads {
            let floor = times.get(&Contender::Floor).map(Samples::median);
            let cell = |samples: &Samples| {
                let ratio = floor.map(|floor| format!("**{:.2}** ", samples.median() / floor));
                let range = match samples.0[..] {
                    [least, .., most] => format!(", {least:.2} to {most:.2}"),
                    _ => String::new(),
                };
                format!("{}({:.2} s{range})", ratio.unwrap_or_default(), samples.median())
            };
            let cells: Vec<_> =
                columns.iter().map(|column| times.get(column).map(cell).unwrap_or_default()).collect();
            writeln!(out, "| {name} | {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}", self.setting)?;
        if !self.workloads.is_empty() {
            self.write_workloads(out)?;
        }
        if !self.targets.is_empty() {
            writeln!(
                out,
                "\n| measure | result | target | met |\n|---|---|---|---|\n{}",
                self.targets.join("\n")
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_of_samples_in_any_order() {
        let mut samples = Samples::default();
        [9.0, 1.0, 2.0].into_iter().for_each(|sample| samples.add(sample));
        assert_eq!(samples.median(), 2.0);
        samples.add(4.0);
        assert_eq!(samples.median(), 3.0);
    }
}
