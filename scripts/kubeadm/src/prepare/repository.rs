//! The settings of an apt repository.

use garboard_sdk::{
    apt::{self, Apt, Key, Source},
    prelude::*,
    syntax::url_fault,
};

use super::MARK;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Repository {
    /// Its URL. `{minor}` stands for a version such as 1.34 in Kubernetes', and `{os}` for debian or ubuntu in Docker's.
    pub url: Option<String>,
    /// Its key's URL, which each node fetches, with the same placeholder.
    pub key_url: Option<String>,
    /// Its key as a local file, in place of `key_url`.
    pub key_file: Option<String>,
}

/// What a repository is unless the settings say otherwise.
pub struct Upstream<'a> {
    pub name: &'a str,
    pub url: &'a str,
    /// The key's path below the URL.
    pub key: &'a str,
    pub placeholder: (&'a str, &'a str),
    pub suite: &'a str,
    pub component: Option<&'a str>,
}

impl Repository {
    pub(super) fn problems(&self) -> impl Iterator<Item = String> {
        let urls = self.url.iter().chain(&self.key_url);
        let has_both = self.key_url.is_some() && self.key_file.is_some();
        urls.filter_map(|url| url_fault(url, &["https", "http", "file"]))
            .chain(has_both.then(|| "set `key_url` or `key_file`, not both".into()))
    }

    pub(super) fn add(&self, apt: &Apt, upstream: &Upstream) -> Result<()> {
        let fill = |url: &str| url.replace(upstream.placeholder.0, upstream.placeholder.1);
        let url = fill(self.url.as_deref().unwrap_or(upstream.url).trim_end_matches('/'));
        let key_url = self.key_url.as_deref().map_or(format!("{url}/{}", upstream.key), fill);
        let source = apt::source(upstream.name, url, upstream.suite).heading(MARK);
        let source = upstream.component.into_iter().fold(source, Source::components);
        apt.add_source(&source, &self.key_file.clone().map_or(Key::Url(key_url), Key::File))
    }
}
