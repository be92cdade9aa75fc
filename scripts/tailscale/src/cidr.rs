//! Address ranges, compared by value and not by spelling.
use ipnet::IpNet;

/// Like Tailscale, it refuses an address with bits set after the prefix.
pub fn parse(text: &str) -> Result<IpNet, String> {
    match text.trim().parse::<IpNet>() {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => Err(format!("`{text}` is not the start of its range; write {}", range.trunc())),
        Err(_) => Err(format!("`{}` is not a CIDR, such as 10.244.0.0/16", text.escape_debug())),
    }
}
