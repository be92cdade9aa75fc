//! A host and user as they are written in an address or a route.

use crate::config::Query;
use crate::failure::{Failure, Kind};

/// `[ssh://][user@]host[:port]`. An IPv6 address needs brackets only before a port.
pub fn destination(text: &str) -> Result<Query<'_>, Failure> {
    let rest = text.trim();
    let rest = rest.strip_prefix("ssh://").map_or(rest, |rest| rest.trim_end_matches('/'));
    let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
    let (alias, port) = match rest.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (rest, None),
    };
    let bad_port = || Kind::Invalid.because(format!("`{text}` must end in a port from 1 to 65535"));
    let port =
        port.map(|port| port.parse().ok().filter(|port| *port > 0).ok_or_else(bad_port)).transpose()?;
    let alias = alias.strip_prefix('[').and_then(|alias| alias.strip_suffix(']')).unwrap_or(alias);
    Ok(Query { alias, user, port, options: None })
}

/// These names may come from an inventory, and go into ProxyCommand's shell, known_hosts and the
/// arguments of `ssh`.
pub fn check_names(Query { alias, user, .. }: Query) -> Result<(), Failure> {
    let check = |what: &str, name: &str, punctuation: &str| {
        let plain = name.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c));
        if plain && !name.is_empty() && !name.starts_with('-') {
            return Ok(());
        }
        let rule = format!("use letters, digits and `{punctuation}`, with no `-` in front");
        Err(Kind::Invalid.because(format!("{name:?} can't be a {what}: {rule}")))
    };
    check("host name", alias, ".-_:%+/=")?;
    user.map_or(Ok(()), |user| check("user name", user, ".-_:%+/=@\\#,"))
}
