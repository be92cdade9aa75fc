//! The `garboard` command.

mod assembly;
mod commands;
mod consent;
mod exit;
mod flags;
mod fleet;
mod modules;
mod open_files;
mod orphans;
mod reports;
mod session;
mod view;

use clap::Parser;
use garboard_effect::{Code, Error, Event, OrCode, Result, Summary};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{commands::Arguments, exit::Exit};

/// Guests mostly wait for nodes, and each thread costs memory.
const MOST_THREADS: usize = 4;

fn main() {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| refuse(&error));
    let json = arguments.global.json;
    start_tracing(arguments.global.verbose);
    let ended = runtime().and_then(|runtime| {
        let ended = runtime.block_on(commands::dispatch(arguments));
        // What is left is a compilation or a prompt that was interrupted: nothing to wait for.
        std::mem::forget(runtime);
        ended
    });
    ended.unwrap_or_else(|error| fail(error, json)).leave()
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    open_files::raise_limit();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.or_code(Code::Failed, "starting threads")
}

/// Other crates' traces are left out, since they could hold what ours redact.
fn start_tracing(verbose: u8) {
    let level = match verbose {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(|| view::Traces).log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("garboard", level)).init();
}

/// Ends a command that failed outside a run.
fn fail(error: Error, json: bool) -> Exit {
    view::print_error(&error);
    let summary = Summary { error: Some(error), ..Summary::default() };
    let exit = Exit::of(&summary, false);
    if json {
        view::print(&view::json::line(&Event::Summary(summary)));
    }
    exit
}

/// Ends with help, the version, or what is wrong with the command line.
fn refuse(error: &clap::Error) -> ! {
    let json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
    if json && error.use_stderr() {
        let message = error.to_string();
        fail(Code::Invalid.with(message.trim_start_matches("error: ").trim_end()), true).leave()
    }
    if error.use_stderr() {
        error.exit()
    }
    view::note_write(error.print());
    Exit::Done.leave()
}
