//! Talos's diff of a node's config, made fit to show.
//!
//! A config can hold a secret anywhere, in a file's content or a flag, and a hunk doesn't say where it stands.
//! So only the keys are shown, and values of a few plain kinds.

use std::net::IpAddr;

use garboard_sdk::syntax::is_dns_name;
use ipnet::IpNet;

const HIDDEN: &str = "(hidden)";

const PUBLIC_KEYS: [&str; 9] =
    ["apiVersion", "kind", "image", "hostname", "interface", "disk", "clusterName", "dnsDomain", "auto"];

/// `summary` is what a dry run printed, or its end.
pub fn masked(summary: &str) -> String {
    let (start, diff) = match summary.split_once("Config diff:\n") {
        Some((_, diff)) => (None, diff),
        None => (Some("(the start of this long diff is left out)".into()), summary),
    };
    let lines = diff.lines().filter(|line| !line.is_empty()).skip_while(|line| is_file_heading(line));
    start.into_iter().chain(lines.map(masked_line)).collect::<Vec<_>>().join("\n")
}

fn is_file_heading(line: &str) -> bool {
    line.starts_with("--- ") || line.starts_with("+++ ")
}

fn masked_line(line: &str) -> String {
    if line.starts_with("@@") {
        return "@@".into();
    }
    let content = line.strip_prefix(['+', '-']).unwrap_or(line).trim_start().trim_start_matches("- ");
    let margin = line.strip_suffix(content).unwrap_or_default();
    let pair = content.split_once(": ").or_else(|| Some((content.strip_suffix(':')?, "")));
    match pair.filter(|(key, _)| is_key(key)) {
        Some((key, value)) if is_plain(value) || is_public(key, value) => line.into(),
        Some((key, _)) => format!("{margin}{key}: {HIDDEN}"),
        None if is_plain(content) => line.into(),
        None => format!("{margin}{HIDDEN}"),
    }
}

fn is_key(text: &str) -> bool {
    text.len() <= 80 && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}

fn is_public(key: &str, value: &str) -> bool {
    PUBLIC_KEYS.contains(&key) || key == "name" && is_dns_name(value)
}

fn is_plain(value: &str) -> bool {
    let value = value.trim_matches('"');
    ["", "true", "false", "null", "{}", "[]", "|", "|-", "---"].contains(&value)
        || value.parse::<u16>().is_ok()
        || value.parse::<IpAddr>().is_ok()
        || value.parse::<IpNet>().is_ok()
}
