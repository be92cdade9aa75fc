//! Checks of settings' text, before it goes into a command or a config file.

use std::{net::Ipv6Addr, num::NonZeroU16};

/// Letters, digits and these signs, starting with a letter or digit: never an option or a second line.
pub fn is_word(text: &str, signs: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
}

/// Lower-case labels with dots between, as Kubernetes wants them.
pub fn is_dns_name(name: &str) -> bool {
    let is_label = |label: &str| is_word(label, "-") && label.len() <= 63 && !label.ends_with('-');
    name.len() <= 253 && name.split('.').all(is_label) && !name.contains(char::is_uppercase)
}

/// What is wrong with a URL, if anything. A good one has one of these schemes and no password, and
/// can stand between double quotes. `{NAME}` passes as a placeholder.
pub fn url_fault(url: &str, schemes: &[&str]) -> Option<String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.contains('@') {
        return Some("the URL holds a user or password, which plans and logs would show".into());
    }
    let (host, port) =
        authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((authority, "1"));
    let is_made_of = |text: &str, signs: &str| text.chars().all(|c| c.is_alphanumeric() || signs.contains(c));
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None if host.is_empty() => scheme == "file" && rest.starts_with('/'),
        None => is_made_of(host, "-._{}") && !host.starts_with('-'),
    };
    let why = if !schemes.contains(&scheme) {
        format!("start it with {}://", schemes.join(":// or "))
    } else if !is_made_of(rest, "-._~:/?#[]@!$&'()*+,;=%{}") {
        "give one URL, and write a space as %20 and other signs likewise".into()
    } else if !is_host {
        "it names no host".into()
    } else if !is_word(port, "") || port.parse::<NonZeroU16>().is_err() {
        "a port is from 1 to 65535".into()
    } else {
        return None;
    };
    // A password with a `/` or `#` in it ends the authority early.
    let shown = if url.contains('@') { "this".into() } else { format!("`{}`", url.escape_debug()) };
    Some(format!("{shown} is not a URL; {why}"))
}
