//! The proxy variables, in the forms that curl and Go's programs take.

/// The first of these that is set to anything, in upper or lower case.
fn variable(names: &[&str]) -> Option<String> {
    let spellings = names.iter().flat_map(|name| [(*name).to_owned(), name.to_ascii_lowercase()]);
    spellings.filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty())
}

/// The proxy for `https://` URLs, or for `http://` ones.
pub fn for_scheme(secure: bool) -> Option<String> {
    variable(&[if secure { "HTTPS_PROXY" } else { "HTTP_PROXY" }, "ALL_PROXY"])
}

/// Every host, as [`exemptions`] writes it.
pub const EVERY_HOST: &str = "*,0.0.0.0/0,::/0";

/// The part of NO_PROXY that holds for this port, as hyper and reqwest read such a list: only
/// domains, addresses and ranges.
pub fn exemptions(port: u16) -> String {
    plain_list(&variable(&["NO_PROXY"]).unwrap_or_default(), port)
}

fn plain_list(list: &str, port: u16) -> String {
    let entries = list.split(|c: char| c == ',' || c.is_whitespace());
    entries.filter_map(|entry| plain_entry(entry, port)).collect::<Vec<_>>().join(",")
}

fn plain_entry(entry: &str, port: u16) -> Option<String> {
    let host = match entry.rsplit_once(':') {
        Some((host, only)) if host.ends_with(']') || !host.contains(':') => {
            (only.parse() == Ok(port)).then_some(host)?
        }
        _ => entry,
    };
    match host.trim_matches(['[', ']']).trim_end_matches('.') {
        "" => None,
        "*" => Some(EVERY_HOST.into()),
        host => Some(host.strip_prefix("*.").unwrap_or(host).into()),
    }
}

#[cfg(test)]
mod tests {
    use hyper_util::client::proxy::matcher::Matcher;

    use super::*;

    fn is_exempt(list: &str, host: &str) -> bool {
        let matcher = Matcher::builder().all("http://proxy.test").no(plain_list(list, 8443)).build();
        matcher.intercept(&format!("https://{host}:8443").parse().unwrap()).is_none()
    }

    #[test]
    fn every_usual_form_exempts_its_hosts_and_no_others() {
        for (list, exempt, other) in [
            ("*.corp.test", "a.b.corp.test", "notcorp.test"),
            (".CORP.test.", "a.corp.test", "corp.test.example"),
            ("x.test, corp.test y.test", "corp.test", "test"),
            ("a.test:8443,b.test:443", "a.test", "b.test"),
            ("*.a.test:8443", "x.a.test", "b.test"),
            ("192.0.2.1:8443,192.0.2.2:80", "192.0.2.1", "192.0.2.2"),
            ("192.0.2.0/25", "192.0.2.9", "192.0.2.200"),
            ("[2001:db8::1]:8443,[2001:db8::2]:1", "[2001:db8::1]", "[2001:db8::2]"),
            ("2001:db8::1", "[2001:db8::1]", "[2001:db8::]"),
            ("[2001:db8::1]", "[2001:db8::1]", "[2001:db8::]"),
            ("2001:db8::/64,,:,.", "[2001:db8::7]", "a.test"),
        ] {
            assert!(is_exempt(list, exempt) && !is_exempt(list, other), "{list}");
        }
        assert!(["a.test", "192.0.2.1", "[2001:db8::1]"].iter().all(|host| is_exempt("x.test,*", host)));
    }
}
