//! Measures Garboard beside plain ssh, pyinfra, Ansible and kubectl. docs/benchmarks.md gives the method.

mod calls;
mod contender;
mod folder;
mod inventory;
mod languages;
mod manifests;
mod measures;
mod report;
mod run;
mod site;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, value_parser};

use crate::{contender::Contender, measures::Measure, report::Report};

/// Prints Markdown tables on stdout, and each sample on stderr. Fails if a contender leaves work undone;
/// a missed target is only reported.
#[derive(Parser)]
pub struct Options {
    /// The garboard binary
    garboard: PathBuf,
    /// Only these measures
    #[arg(long, value_delimiter = ',', value_name = "MEASURES")]
    only: Vec<Measure>,
    /// Only these contenders beside Garboard
    #[arg(long, value_delimiter = ',', value_name = "CONTENDERS")]
    with: Vec<Contender>,
    /// Leave out these contenders
    #[arg(long, value_delimiter = ',', value_name = "CONTENDERS")]
    without: Vec<Contender>,
    /// Samples for each median; Ansible always gets one
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    repeat: u32,
    /// Nodes of the small workloads; the larger ones have 2, 10 and 20 times as many
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    nodes: u32,
    /// Commands or files for each node
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
    /// The size of each small file
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(16..=65536))]
    file_bytes: u32,
    /// How many files the folder holds
    #[arg(long, default_value_t = 2000, value_parser = value_parser!(u32).range(1..))]
    folder_files: u32,
    /// The size of the upload
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    upload_mib: u32,
    /// How many objects the manifests hold
    #[arg(long, value_delimiter = ',', default_value = "50,2000", value_name = "COUNTS")]
    #[arg(value_parser = value_parser!(u32).range(i64::from(manifests::FEWEST_OBJECTS)..))]
    objects: Vec<u32>,
    /// The round trips to the API server; 0 is plain loopback
    #[arg(long, value_delimiter = ',', default_value = "0,50", value_name = "TIMES")]
    round_trip_ms: Vec<u64>,
}

impl Options {
    /// Garboard, and those of `rivals` that were asked for.
    fn contenders(&self, rivals: &[Contender]) -> Vec<Contender> {
        let wanted = |rival: &Contender| {
            (self.with.is_empty() || self.with.contains(rival)) && !self.without.contains(rival)
        };
        [Contender::Garboard].into_iter().chain(rivals.iter().copied().filter(wanted)).collect()
    }
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    options.garboard =
        options.garboard.canonicalize().with_context(|| format!("find {}", options.garboard.display()))?;
    let mut report = Report::new(&options)?;
    let all = Measure::value_variants().iter();
    let outcome = all
        .filter(|measure| options.only.is_empty() || options.only.contains(measure))
        .try_for_each(|measure| measure.take(&options, &mut report));
    // A late failure doesn't cost the figures before it.
    print!("{report}");
    outcome
}
