//! Encrypts and decrypts through pipes, so that no plain text or key is ever in a file.

use garboard_sdk::prelude::*;

use crate::settings::Age;

/// Which keys' values are encrypted.
pub const DATA: &str = "^(data|stringData)$";
pub const WHOLE: &str = ".*";

/// A `.sops.yaml` that happens to stand above the environment must not decide anything.
fn sops(verb: &str) -> Command {
    process::observe(["sops", "--config", "/dev/null", verb]).label(format!("sops {verb}"))
}

fn recipients(age: &Age) -> impl Iterator<Item = &str> {
    [&age.recipient].into_iter().chain(&age.others).map(String::as_str)
}

/// From JSON to YAML.
pub fn encrypt(age: &Age, keys: &str, document: impl Into<Value>) -> Result<Vec<u8>> {
    sops("encrypt")
        .args(["--age", &recipients(age).collect::<Vec<_>>().join(","), "--encrypted-regex", keys])
        .args(["--input-type", "json", "--output-type", "yaml", "/dev/stdin"])
        .stdin(document)
        .bytes()
}

/// From YAML to JSON.
pub fn decrypt(age: &Age, file: &[u8]) -> Result<Secret> {
    let command = sops("decrypt").args(["--input-type", "yaml", "--output-type", "json", "/dev/stdin"]);
    command.env("SOPS_AGE_KEY", &age.key).stdin(file).secret()
}

/// Whether two documents, or parts of them, differ at most in their spelling.
pub fn same(ours: &Secret, theirs: &Secret) -> Result<bool> {
    ours.pointer("")?.equals(&theirs.pointer("")?)
}

/// Whether exactly the configured keys can read the file.
pub fn is_addressed_to(age: &Age, file: &[u8]) -> Result<bool> {
    let document = json::from_yaml(file)?;
    let found = json::items(&document["sops"]["age"]).iter().filter_map(|key| key["recipient"].as_str());
    Ok(found.collect::<std::collections::BTreeSet<_>>() == recipients(age).collect())
}

/// Decrypting would prove nothing, since sops also tries the operator's own keys.
pub fn check_key(age: &Age) -> Result<()> {
    let public = process::observe(["age-keygen", "-y"]).stdin(&age.key).output()?;
    ensure!(public.succeeded()?, "`key` is no age key; make one with age-keygen");
    let fits = public.stdout_text()?.lines().any(|line| line == age.recipient);
    ensure!(fits, "`key` is not the key of `recipient`; `age-keygen -y` prints a key's recipient");
    encrypt(age, WHOLE, r#"{"probe":"probe"}"#).map(drop).context("sops can't encrypt to these recipients")
}
