//! `http`: URL prefixes, compared part by part and never as text.

use garboard_effect::{Permission, Result};
use url::Url;

use super::Grants;

impl Grants {
    pub fn check_url(&self, url: &Url) -> Result<()> {
        let origin = url.origin().ascii_serialization();
        let page = format!("{origin}{}", url.path());
        let hint = if hides_steps(url) { &origin } else { &page };
        self.check(Permission::Http, &format!("request {page}"), hint, |entry| {
            Url::parse(entry.trim()).is_ok_and(|prefix| is_below(url, &prefix))
        })
    }
}

fn is_below(url: &Url, prefix: &Url) -> bool {
    let is_same_page = url.path() == prefix.path();
    let folder = prefix.path().trim_end_matches('/');
    let is_inside =
        url.path().strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    url.origin() == prefix.origin()
        && match prefix.query() {
            Some(query) => is_same_page && url.query() == Some(query),
            None => is_same_page || is_inside && (folder.is_empty() || !hides_steps(url)),
        }
}

/// Some servers read these as a way up from the granted path.
fn hides_steps(url: &Url) -> bool {
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    path.split(['/', '\\']).any(|step| step.split(';').next() == Some(".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_truly_below_a_prefix_pass() {
        for (prefix, url, passes) in [
            ("https://example.com", "https://EXAMPLE.com:443/any?x", true),
            ("https://example.com/api", "https://example.com/api/v1", true),
            ("https://example.com/api/", "https://example.com/api?x=1", true),
            ("https://example.com/p?a=1", "https://example.com/p?a=1", true),
            ("https://example.com/p?a=1", "https://example.com/p?a=2", false),
            ("https://example.com", "https://example.com.evil.test/", false),
            ("https://example.com", "https://example.com@evil.test/", false),
            ("https://example.com", "https://example.com:8443/", false),
            ("https://example.com", "http://example.com/", false),
            ("https://example.com/api", "https://example.com/api-admin", false),
            ("https://example.com/api", "https://example.com/api/../admin", false),
            ("https://example.com/api", "https://example.com/api/%2e%2e/admin", false),
            ("https://example.com/api", "https://example.com/api/..%2Fadmin", false),
            ("https://example.com/api", "https://example.com/api/..;/admin", false),
        ] {
            assert_eq!(
                is_below(&url.parse().unwrap(), &prefix.parse().unwrap()),
                passes,
                "{url} in {prefix}"
            );
        }
    }
}
