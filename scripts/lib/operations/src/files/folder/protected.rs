//! Folders that are never pruned, or removed with their content.

use super::survey::Survey;
use crate::{
    files::{paths, require},
    prelude::*,
};

/// Each with the folders in it that the whole system shares. `*` is any name.
const SHARED: [(&[&str], &[&str]); 5] = [
    (
        &[],
        &[
            "bin", "boot", "dev", "etc", "home", "lib", "lib32", "lib64", "media", "mnt", "nix", "opt",
            "proc", "root", "run", "sbin", "srv", "sys", "tmp", "usr", "var",
        ],
    ),
    (&["home"], &["*"]),
    (&["usr"], &["*"]),
    (&["usr", "local"], &["bin", "etc", "include", "lib", "sbin", "share"]),
    (&["var"], &["cache", "lib", "log", "run", "spool", "tmp"]),
];

const ADVICE: &str = "so it is never pruned or removed whole; name a folder of its own";

fn steps(path: &str) -> Vec<&str> {
    path.split('/').filter(|step| !matches!(*step, "" | ".")).collect()
}

fn is_shared(absolute: &str) -> bool {
    let steps = steps(absolute);
    let Some((name, above)) = steps.split_last() else { return true };
    SHARED.iter().any(|(folder, names)| *folder == above && (names.contains(name) || names.contains(&"*")))
}

pub fn check_spelling(path: &str) -> Result<()> {
    let steps = steps(path);
    require(
        !steps.contains(&".."),
        "path",
        "a folder that is pruned or removed whole needs a path without `..`",
    )?;
    let why = "`/.` would lead through a symlink; name the folder itself";
    require(steps.is_empty() || !path.trim_end_matches('/').ends_with("/."), "path", why)?;
    if path.starts_with('/') {
        require(!is_shared(path), "path", &format!("{path} is shared by the whole system, {ADVICE}"))
    } else {
        require(!steps.is_empty(), "path", &format!("{path} is the login user's home, {ADVICE}"))
    }
}

/// Only the node knows where symlinks lead, and where the home is.
pub fn check_on_node(path: &str, survey: &Survey) -> Result<()> {
    let Some(real) = survey.real_path.as_deref() else { return Ok(()) };
    ensure!(
        !is_shared(real),
        Code::Invalid,
        "{path} leads to {real}, which is shared by the whole system, {ADVICE}"
    );
    let holds_home = survey.homes.iter().any(|home| paths::is_within(home, real));
    ensure!(
        !holds_home,
        Code::Invalid,
        "{path} leads to {real}, which is or holds the login user's home, {ADVICE}"
    );
    Ok(())
}

/// On a local node, the folder could hold its own source.
pub fn check_source(call: &Call, source: &str, survey: &Survey) -> Result<()> {
    let Some(real) = survey.real_path.as_deref() else { return Ok(()) };
    let full =
        call.observe(["sh", "-c", r#"cd -P "$1" && pwd"#, "sh", &paths::as_argument(source)])?.text()?;
    ensure!(!paths::is_within(&full, real), Code::Invalid, "{real} holds its own source {source}, {ADVICE}");
    Ok(())
}
