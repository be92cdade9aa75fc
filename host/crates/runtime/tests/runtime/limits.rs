//! A guest that misbehaves is ended with a clear message, and has nothing that it wasn't given.

use std::time::Duration;

use garboard_effect::{Code, Limits};

use crate::fake::unruly;

fn small() -> Limits {
    Limits { memory_bytes: 16 << 20, output_bytes: 1 << 20, handles: 100, ..Limits::default() }
}

#[tokio::test]
async fn a_passed_limit_names_the_key_to_raise() {
    for (deed, expected) in [
        ("memory", "needs more than 16 MiB of memory; if that is as it should be, raise `memory`"),
        ("hoard", "has the host hold more than 16 MiB"),
        ("hoard-copies", "has the host hold more than 16 MiB"),
        ("handles", "raise `handles`"),
        ("jobs", "raise `handles`"),
        ("flood", "raise `output`"),
        ("flood-notes", "raise `output`"),
        ("huge-answer", "returned more than 1 MiB"),
        ("recurse", "overflowed its stack"),
    ] {
        let error = unruly(deed, "", small()).await.0.unwrap_err();
        assert!(error.code == Code::Limit && error.message.contains(expected), "{deed}: {error}");
    }
}

#[tokio::test]
async fn what_a_guest_gives_back_no_longer_counts() {
    unruly("churn", "", small()).await.0.unwrap();
}

#[tokio::test]
async fn cpu_time_is_limited_and_waiting_is_not() {
    let limits = Limits { cpu: Duration::from_millis(500), ..small() };
    let error = unruly("loop", "", limits).await.0.unwrap_err();
    assert!(error.code == Code::Limit && error.message.contains("raise `cpu`"), "{error}");

    let (result, host) = unruly("sleep", "", limits).await;
    assert_eq!((result, host.printed.lock().unwrap().as_str()), (Ok(()), "slept: true\n"));
}

#[tokio::test]
async fn a_busy_guest_lets_its_thread_do_other_work() {
    unruly("nothing", "", small()).await.0.unwrap();
    let endless = unruly("loop", "", Limits { cpu: Duration::MAX, ..small() });
    assert!(tokio::time::timeout(Duration::from_millis(100), endless).await.is_err());
}

#[tokio::test]
async fn a_crash_shows_what_the_guest_said() {
    for (deed, expected) in [
        ("panic", "the disk is on fire"),
        ("panic", "misdeeds.rs:"),
        ("trap", "unreachable"),
        ("exit", "`exit`"),
    ] {
        let error = unruly(deed, "", small()).await.0.unwrap_err();
        assert!(error.code == Code::Failed && error.message.contains(expected), "{deed}: {error}");
    }
}

#[tokio::test]
async fn a_guest_has_no_files_variables_or_sockets() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    assert!(std::env::var("PATH").is_ok());
    for (deed, target) in
        [("read-file", file.path().to_str().unwrap()), ("read-variable", "PATH"), ("connect", &address)]
    {
        assert_eq!(
            unruly(deed, target, small()).await.0.map_err(|error| error.code),
            Err(Code::NotFound),
            "{deed}"
        );
    }
}

#[tokio::test]
async fn each_instance_has_its_own_random_numbers() {
    let draw = async || unruly("random", "", small()).await.1.printed.lock().unwrap().clone();
    assert_ne!(draw().await, draw().await);
}
