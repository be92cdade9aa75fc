//! The WIT works from a language other than Rust.

use garboard_effect::{Limits, MODULE_FORMAT, Module, StagesRequest};
use serde_json::json;

use crate::fake::{Fake, guest, run};

#[tokio::test]
async fn a_python_guest_lists_runs_and_shows_its_exception() {
    let (module, limits, settings) = (guest("python").await, Limits::default(), &json!({}));
    assert!(module.imports().contains(&"files".to_owned()));
    let request = StagesRequest {
        format: MODULE_FORMAT,
        environment: "test",
        action: "apply",
        settings,
        nodes_pending: false,
        following: None,
        overridden: Default::default(),
        chosen: None,
    };
    assert_eq!(module.stages(&request, Fake::new(), limits).await.unwrap().stages[0].name, "greet");

    let (result, host) = run(&module, json!({}), limits).await;
    result.unwrap();
    let calls = host.calls.lock().unwrap().join("\n");
    for expected in
        ["change_file(\"greeting.txt\"", "\"writes/n1\", Some(Plain([53]))", "greeting.txt says: out"]
    {
        assert!(calls.contains(expected), "{expected} in {calls}");
    }
    assert_eq!(*host.printed.lock().unwrap(), "write number 5\n");

    let error = run(&module, json!({ "greeting": "" }), limits).await.0.unwrap_err();
    assert!(
        error.message.contains("ValueError: the greeting is empty") && error.message.contains("app.py"),
        "{error}"
    );
}
