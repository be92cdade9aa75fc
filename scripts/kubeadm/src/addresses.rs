//! Address ranges and host names.

use std::net::IpAddr;

use ipnet::IpNet;

/// One range, or an IPv4 and an IPv6 one with a comma between.
pub fn ranges(text: &str) -> Result<Vec<IpNet>, String> {
    let parse = |part: &str| match part.parse::<IpNet>() {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => {
            Err(format!("`{part}` doesn't start at its range's first address; write {}", range.trunc()))
        }
        Err(_) => Err(format!("`{part}` is not a range such as 10.244.0.0/16")),
    };
    let ranges = text.split(',').map(str::trim).map(parse).collect::<Result<Vec<_>, _>>()?;
    match &ranges[..] {
        [_] => Ok(ranges),
        [first, second] if !is_same_family(first, second) => Ok(ranges),
        _ => Err(format!("`{text}` must be one range, or an IPv4 and an IPv6 one")),
    }
}

pub fn is_same_family(a: &IpNet, b: &IpNet) -> bool {
    a.addr().is_ipv4() == b.addr().is_ipv4()
}

pub fn overlap(a: &IpNet, b: &IpNet) -> bool {
    a.contains(b) || b.contains(a)
}

/// The host of `HOST`, `HOST:PORT` or `[HOST]:PORT`.
pub fn host_of(endpoint: &str) -> &str {
    match endpoint.rsplit_once(':') {
        Some((host, _)) if endpoint.parse::<IpAddr>().is_err() && !endpoint.ends_with(']') => host,
        _ => endpoint,
    }
    .trim_matches(['[', ']'])
}
