//! Ways for a module to fail, to pass a limit, or to look for what it wasn't given.

use std::{
    collections::hash_map::RandomState,
    hash::BuildHasher,
    hint::black_box,
    time::{Duration, Instant},
};

use crate::wit::garboard::workflow::{
    exec::{self, Command},
    files::File,
    report,
    types::{Error, Intent, Value},
};

const MIB: usize = 1 << 20;

/// `target` is the file, variable or address that the deed is aimed at.
pub fn commit(deed: &str, target: &str) -> Result<(), Error> {
    let command = || Command::new("n1", &["true".into()], Intent::Observe);
    match deed {
        "fail" => return Err(failure("busy", "try later".into())),
        "trap" => core::arch::wasm32::unreachable(),
        "panic" => panic!("the disk is on fire"),
        "exit" => std::process::exit(3),
        "recurse" => _ = recurse(0),
        "loop" => forever(|| ()),
        "memory" => forever(|| std::mem::forget(black_box(vec![1u8; MIB]))),
        "handles" => forever(|| std::mem::forget(File::local("x"))),
        "jobs" => forever(|| drop(Command::new("n1", &["hang".into()], Intent::Observe).start())),
        "hoard" => {
            let (command, value) = (command(), Value::Plain(vec![0; MIB]));
            forever(|| command.env("X", &value));
        }
        "hoard-copies" => {
            let command = command();
            command.stdin(&Value::Plain(vec![0; MIB]));
            exec::run_all(&[&command; 90]);
        }
        "churn" => {
            let (reused, value) = (command(), Value::Plain(vec![0; MIB]));
            for _ in 0..200 {
                reused.stdin(&value);
                command().stdin(&value);
            }
        }
        "flood" => forever(|| println!("{:1000}", "spam")),
        "flood-notes" => forever(|| report::note(&"spam".repeat(250))),
        "huge-answer" => return Err(failure("failed", "x".repeat(2 * MIB))),
        "sleep" => {
            let started = Instant::now();
            std::thread::sleep(Duration::from_secs(1));
            println!("slept: {}", started.elapsed() >= Duration::from_secs(1));
        }
        "random" => println!("{}", RandomState::new().hash_one(0)),
        "read-file" => return found(std::fs::read_to_string(target)),
        "read-variable" => return found(std::env::var(target)),
        "connect" => return found(std::net::TcpStream::connect(target)),
        other => return Err(failure("invalid", format!("no such deed: {other}"))),
    }
    Ok(())
}

fn forever(mut deed: impl FnMut()) {
    while black_box(true) {
        deed();
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}

/// Succeeds only if the sandbox let it through.
fn found<T>(attempt: Result<T, impl std::fmt::Display>) -> Result<(), Error> {
    attempt.map(drop).map_err(|cause| failure("not-found", cause.to_string()))
}

fn failure(code: &str, message: String) -> Error {
    Error { code: code.into(), message, details: Some(r#"{"from":"unruly"}"#.into()) }
}
