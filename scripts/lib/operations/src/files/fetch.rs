//! The URL and digest of what a node fetches.

use garboard_sdk::syntax;

use super::require;
use crate::prelude::*;

pub fn check_url(url: &Value) -> Result<()> {
    let Value::Plain(url) = url else { return Ok(()) };
    let fault = syntax::url_fault(&String::from_utf8_lossy(url), &["http", "https"]);
    fault.map_or(Ok(()), |fault| Err(Error::in_settings("/url", fault)))
}

/// In lower case, and without the `sha256:` that Ansible's `checksum` has.
pub fn digest(written: &str) -> Result<String> {
    let digest = written.trim().to_ascii_lowercase();
    let digest = digest.strip_prefix("sha256:").unwrap_or(&digest);
    let is_digest = digest.len() == 64 && digest.bytes().all(|digit| digit.is_ascii_hexdigit());
    require(is_digest, "sha256", "a SHA-256 is 64 hex digits, as `sha256sum FILE` prints them")?;
    Ok(digest.into())
}

/// Sets the variables of fetch.sh.
pub fn with_url(command: Command, url: &Value) -> Command {
    match url {
        Value::Plain(_) => command.env("URL", url),
        Value::Secret(_) => command.env("SECRET_URL", url),
    }
}
