//! Each WIT function reaches the host as the guest called it.

use garboard_effect::{Code, Limits};
use serde_json::json;

use crate::fake::unruly;

#[tokio::test]
async fn every_function_is_translated_both_ways() {
    let (result, host) = unruly("tour", "", Limits::default()).await;
    result.unwrap();
    let mut calls = host.calls.lock().unwrap().clone();
    // It holds the time of day; the answer that the guest printed has the rest of it.
    calls.retain(|call| !call.starts_with("wait_again"));
    insta::assert_snapshot!(format!("{}\n\n{}", calls.join("\n"), host.printed.lock().unwrap()));
}

#[tokio::test]
async fn batches_and_jobs_overlap_and_keep_their_order() {
    let (result, host) = unruly("overlap", "", Limits::default()).await;
    result.unwrap();
    let expected = "[[97], [98]]\n([98], [97])\n[Ok(Some([97])), Ok(Some([98]))]\n[Ok(true), Ok(false)]\n";
    assert_eq!(*host.printed.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_stage_ends_only_when_its_jobs_have() {
    let (result, host) = unruly("leave-job", "", Limits::default()).await;
    result.unwrap();
    assert!(host.calls.lock().unwrap()[0].contains("slow"));
}

#[tokio::test]
async fn a_guests_error_keeps_its_code_and_details() {
    let expected = Code::Busy.with("try later").with_details(json!({ "from": "unruly" }));
    assert_eq!(unruly("fail", "", Limits::default()).await.0, Err(expected));
}
