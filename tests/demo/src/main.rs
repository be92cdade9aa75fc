//! `make demo`.

use std::{
    io,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::Result;
use clap::Parser;
use garboard_demo::Options;
use tokio::signal::unix::{SignalKind, signal};

/// Brings up a real Kubernetes control plane on three sshd nodes on loopback, and removes it again.
#[derive(Parser)]
struct Arguments {
    /// The garboard binary
    garboard: PathBuf,
    /// A folder with control_plane.wasm and site_workloads.wasm, in place of building them
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,
}

#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("\nThe demo has stopped, and cleaned up: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { garboard, modules }: Arguments) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.store(true, Ordering::Relaxed);
        });
    }
    garboard_demo::run(Options { garboard, modules, cache: None, stop }, &mut io::stdout())
}
