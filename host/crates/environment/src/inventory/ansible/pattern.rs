//! Host patterns: `wk-[01:20]`, `db-[a:f]`, `wk-[0:20:2]`, `host:2222` and `[2001:db8::1]:2222`.

use std::net::Ipv6Addr;

use crate::nodes::MAX_NODES;
use crate::problems::quoted;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const MAX_PATTERN_BYTES: usize = 300;

/// The names, and the port if there is one.
pub(super) fn expand(pattern: &str) -> Result<(Vec<String>, Option<&str>), String> {
    let refuse = |cause: &str| format!("{} is not a host or a range of hosts; {cause}", quoted(pattern));
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(refuse("it is too long"));
    }
    let (host, port) = split_port(pattern);
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    if let Some(address) = bare.filter(|bare| bare.parse::<Ipv6Addr>().is_ok()) {
        return Ok((vec![address.to_owned()], port));
    }
    let (mut names, mut rest) = (vec![String::new()], host);
    while let Some((head, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').ok_or_else(|| refuse("close the `[`"))?;
        let values = values(range, MAX_NODES / names.len()).map_err(|cause| refuse(&cause))?;
        let join =
            |name: &String| values.iter().map(|value| format!("{name}{head}{value}")).collect::<Vec<_>>();
        names = names.iter().flat_map(join).collect();
        rest = tail;
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok((names, port))
}

/// A colon outside brackets starts a port, unless there are several, as in an IPv6 address.
fn split_port(pattern: &str) -> (&str, Option<&str>) {
    let outside =
        |host: &str| host.split('[').any(|part| part.rsplit(']').next().is_some_and(|it| it.contains(':')));
    match pattern.rsplit_once(':') {
        Some((host, port)) if port.parse::<u32>().is_ok() && !outside(host) => (host, Some(port)),
        _ => (pattern, None),
    }
}

/// At least one value, and at most `room`.
fn values(range: &str, room: usize) -> Result<Vec<String>, String> {
    const FORM: &str = "write a range as [1:20], [01:20], [a:f] or, with a step, [0:20:2]";
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err(FORM.to_owned()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let step = step.parse::<usize>().ok().filter(|step| *step > 0).ok_or(FORM)?;
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let letters = letter(first).zip(letter(last));
    let (from, to) = letters.or_else(|| first.parse().ok().zip(last.parse().ok())).ok_or(FORM)?;
    if from > to {
        return Err("put the lower end of the range first".to_owned());
    }
    if (to - from) / step >= room {
        return Err(format!("it makes over {MAX_NODES} hosts, so narrow the range"));
    }
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err("give both ends of a range with leading zeros as many digits".to_owned());
    }
    let value = |index: usize| match letters {
        Some(_) => LETTERS[index..=index].to_owned(),
        None => format!("{index:0width$}"),
    };
    Ok((from..=to).step_by(step).map(value).collect())
}
