//! Values, secrets at rest, and what lies on the disk.

use std::{fs, os::unix::fs::PermissionsExt};

use futures::FutureExt;
use garboard_effect::Code;
use garboard_state::{Status, Storage, Stored, Values, seal, unseal};

use crate::fixture::*;

on_both!(
    reading_creates_nothing,
    values_reach_the_next_run_byte_for_byte,
    unreadable_values_stop_a_run_and_are_kept,
    files_are_private_and_ignored_by_git,
);

async fn reading_creates_nothing(fixture: Fixture) {
    assert_eq!(fixture.storage.values().await.unwrap(), Values::default());
    assert_eq!(fixture.storage.status().await.unwrap(), Status::default());
    assert!(fixture.storage.runs().await.unwrap().is_empty());
    assert!(!fixture.path("").exists() && !fixture.root.join("first").exists());
}

async fn values_reach_the_next_run_byte_for_byte(fixture: Fixture) {
    let mut saved = values(&[("", ""), ("a/../\"b\"\n", "ü\0\r\n")]);
    saved.set("other", "binary", Some(Stored::Plain((0..=255).cycle().take(300_000).collect())));
    saved.set("other", "sealed", Some(Stored::Sealed(b"text".into())));
    assert_eq!(saved.keys("other").collect::<Vec<_>>(), ["binary", "sealed"]);
    assert_eq!(saved.size("other"), 300_016);
    let run = begin(&fixture.storage).await;
    run.save(&values(&[("gone", "soon")])).await.unwrap();
    run.save(&saved).await.unwrap();
    assert!(fixture.colleague().values().await.unwrap() == saved);
    end(&run).await;
    assert!(*begin(&fixture.colleague()).await.values() == saved);
}

async fn unreadable_values_stop_a_run_and_are_kept(fixture: Fixture) {
    end(&begin(&fixture.storage).await).await;
    for (text, cause) in [
        (r#"{"format":2,"values":7}"#, "newer Garboard"),
        (r#"{"format":1,"first_run":"a","last_run":"a","values":{},"novel":1}"#, "unknown field `novel`"),
        (r#"{"format":1,"va"#, "damaged"),
        ("", "damaged"),
    ] {
        fs::write(fixture.path("values.json"), text).unwrap();
        let error = refusal(&fixture.storage).await;
        assert!(error.message.contains("values.json") && error.message.contains(cause), "{error}");
        assert_eq!(fixture.storage.values().await.unwrap_err(), error);
        assert_eq!(fs::read_to_string(fixture.path("values.json")).unwrap(), text);
    }
}

async fn files_are_private_and_ignored_by_git(fixture: Fixture) {
    let run = begin(&fixture.storage).await;
    run.save(&values(&[("a", "1")])).await.unwrap();
    run.before_losing("cp-1").await.unwrap();
    for path in [vec![fixture.path("")], walk(&fixture.path("")), walk(&fixture.root.join("first"))].concat()
    {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
    assert_eq!(fs::read_to_string(fixture.root.join("first/.garboard/.gitignore")).unwrap(), "*\n");
}

#[test]
fn a_secret_opens_only_whole_and_with_its_key_and_context() {
    let sealed = seal(b"passphrase", "steps/token", b"hunter2").unwrap();
    assert!(!sealed.windows(7).any(|window| window == b"hunter2"));
    assert_ne!(sealed, seal(b"passphrase", "steps/token", b"hunter2").unwrap());
    assert_eq!(unseal(b"passphrase", "steps/token", &sealed).unwrap(), b"hunter2");

    let error = unseal(b"another", "steps/token", &sealed).unwrap_err();
    assert!(error.message.contains("state_key"), "{error}");
    assert!(unseal(b"passphrase", "steps/other", &sealed).is_err());
    for cut in 0..sealed.len() {
        assert_eq!(unseal(b"passphrase", "steps/token", &sealed[..cut]).unwrap_err().code, Code::Invalid);
    }
    let newer = [&[2], &sealed[1..]].concat();
    assert!(unseal(b"passphrase", "steps/token", &newer).unwrap_err().message.contains("upgrade"));
    assert!(seal(b"", "steps/token", b"hunter2").is_err());
}

#[test]
fn values_in_memory_outlast_a_runtime_that_is_dropped_in_mid_run() {
    let mut values = Values::default();
    values.set("own/a", "first", Some(Stored::Plain(b"1".into())));
    let storage = Storage::in_memory(values.clone()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let run = runtime.block_on(storage.begin("one", "apply", Vec::new())).unwrap();
    assert_eq!(*run.values(), values);
    values.set("own/a", "second", Some(Stored::Plain(b"2".into())));
    runtime.block_on(run.save(&values)).unwrap();
    let refused = runtime.block_on(storage.begin("two", "apply", Vec::new())).err().unwrap();
    assert_eq!(refused.code, Code::Waiting);
    drop(runtime);

    assert_eq!(storage.values().now_or_never(), Some(Ok(values)));
    assert_eq!(storage.journal("one").now_or_never().unwrap().unwrap().entries.len(), 1);
}
