//! /etc/hosts, of which only the lines with our tag are ours.

use std::net::IpAddr;

const TAG: &str = "# garboard";

/// Gives each name a line, unless one of the operator's resolves it. Theirs stay byte for byte.
pub fn with_names(old: &[u8], names: &[(IpAddr, String)]) -> Vec<u8> {
    let lines =
        || old.split_inclusive(|byte| *byte == b'\n').map(|line| (line, String::from_utf8_lossy(line)));
    let is_ours = |text: &str| text.trim_end().ends_with(TAG);
    let resolves = |text: &str, name: &str| {
        let mut names = text.split('#').next().unwrap_or_default().split_whitespace().skip(1);
        names.any(|its| its.eq_ignore_ascii_case(name))
    };
    let unresolved =
        names.iter().filter(|(_, name)| !lines().any(|(_, text)| !is_ours(&text) && resolves(&text, name)));
    let mut missing: Vec<_> = unresolved.map(|(address, name)| format!("{address} {name} {TAG}")).collect();

    let mut new = Vec::new();
    for (line, text) in lines() {
        match missing.iter().position(|wanted| wanted.split(' ').eq(text.split_whitespace())) {
            Some(index) => drop(missing.remove(index)),
            None if is_ours(&text) => continue,
            None => {}
        }
        new.extend(line);
    }
    for line in missing {
        if new.last().is_some_and(|last| *last != b'\n') {
            new.push(b'\n');
        }
        new.extend(line.bytes().chain([b'\n']));
    }
    new
}
