//! What is not a usable module is refused, with its name and the next step.

use std::{cell::RefCell, path::Path};

use garboard_effect::{Code, Module, Result};
use garboard_runtime::{Origin, Runtime};

pub const DESCRIPTION: &str = r#"{"format": 1, "name": "tiny", "version": "1", "actions": []}"#;

/// A module that can only describe itself. `first` is the code that `describe` starts with.
pub fn tiny(description: &str, version: &str, imports: &str, first: &str) -> Vec<u8> {
    let (length, text) = (description.len(), description.replace('"', "\\\""));
    let lift = r#"(memory (core memory $i "memory")) (realloc (core func $i "realloc"))"#;
    wat::parse_str(format!(
        r#"(component
            {imports}
            (core module $m
                (memory (export "memory") 1)
                (data (i32.const 16) "{text}")
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) unreachable)
                (func (export "other") (param i32 i32) (result i32) unreachable)
                (func (export "describe") (result i32)
                    {first}
                    (i32.store (i32.const 0) (i32.const 16))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.const 0)))
            (core instance $i (instantiate $m))
            (type $e (record (field "code" string) (field "message" string) (field "details" (option string))))
            (export $error "error" (type $e))
            (func $describe (result string) (canon lift (core func $i "describe") {lift}))
            (func $stages (param "request" string) (result (result string (error $error)))
                (canon lift (core func $i "other") {lift}))
            (func $run (param "request" string) (result (result (error $error)))
                (canon lift (core func $i "other") {lift}))
            (instance $module
                (export "describe" (func $describe)) (export "stages" (func $stages)) (export "run" (func $run)))
            (export "garboard:workflow/module@{version}" (instance $module)))"#
    ))
    .unwrap()
}

/// Loads `folder`/tiny.wasm in a new runtime. Gives its name, and the lines about slow work.
pub async fn load(folder: &Path, pin: Option<&str>) -> (Result<String>, Vec<String>) {
    let (slow, runtime) = (RefCell::new(Vec::new()), Runtime::new(folder.join("cache")).unwrap());
    let origin = Origin::Path(folder.join("tiny.wasm"));
    let loaded = runtime.load(origin, pin, |line| slow.borrow_mut().push(line.to_owned())).await;
    (loaded.map(|module| module.description().name.clone()), slow.take())
}

#[tokio::test]
async fn a_bad_module_is_refused() {
    let good = tiny(DESCRIPTION, "1.0.0", "", "");
    let describing = |from, to| tiny(&DESCRIPTION.replace(from, to), "1.0.0", "", "");
    let import = r#"(import "acme:magic/wand" (instance (export "wave" (func))))"#;
    for (bytes, expected) in [
        (Vec::new(), "is not WebAssembly"),
        (good[..good.len() / 2].to_vec(), "is damaged"),
        (wat::parse_str("(module)").unwrap(), "not a component"),
        (wat::parse_str("(component)").unwrap(), "not a Garboard module"),
        (tiny(DESCRIPTION, "9.0.0", "", ""), "built for the WIT garboard:workflow 9.0.0"),
        (tiny(DESCRIPTION, "1.0.0", import, ""), "acme:magic/wand"),
        (tiny(DESCRIPTION, "1.0.0", "", "unreachable"), "its `describe` failed"),
        (describing("\"format\": 1", "\"format\": 2, \"new\": 1"), "has format 2"),
        (describing("actions", "acts"), "unknown field `acts`"),
        (describing("tiny", "../x"), "is not a name"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("tiny.wasm"), bytes).unwrap();
        let error = load(folder.path(), None).await.0.unwrap_err();
        assert_eq!(error.code, Code::Invalid);
        assert!(error.message.contains("tiny.wasm: ") && error.message.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_missing_or_huge_module_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(load(folder.path(), None).await.0.unwrap_err().message.contains("no such file"));
    std::fs::File::create(folder.path().join("tiny.wasm")).unwrap().set_len(129 << 20).unwrap();
    assert!(load(folder.path(), None).await.0.unwrap_err().message.contains("larger than 128 MiB"));

    let runtime = Runtime::new(folder.path()).unwrap();
    let error = runtime.load(Origin::Builtin("nope".into()), None, |_| ()).await.err().unwrap();
    assert!(error.message.starts_with("module builtin:nope: no such workflow"), "{error}");
}

#[tokio::test]
async fn a_wrong_digest_is_refused_before_compiling() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), tiny(DESCRIPTION, "1.0.0", "", ""));
    std::fs::write(folder.path().join("tiny.wasm"), &bytes).unwrap();
    let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, &bytes));
    let (loaded, slow) = load(folder.path(), Some(&"0".repeat(64))).await;
    assert!(loaded.unwrap_err().message.contains(&digest) && slow.is_empty());
    assert_eq!(load(folder.path(), Some(&digest)).await.0.unwrap(), "tiny");
}
