//! The proxy, as variables and as apt's and systemd's config.

use std::net::IpAddr;

use garboard_sdk::{
    prelude::*,
    syntax::{is_dns_name, is_word, url_fault},
};
use ipnet::IpNet;

use super::MARK;
use crate::{Settings, addresses};

#[derive(Deserialize, JsonSchema)]
pub struct Proxy {
    /// The proxy's URL for HTTP.
    pub http: Option<String>,
    /// Its URL for HTTPS [the same].
    pub https: Option<String>,
    /// Hosts, domains and ranges to reach directly, beside the cluster's own. With the nodes' range
    /// here, a new node changes nothing on the others.
    #[serde(default)]
    pub no_proxy: Vec<String>,
}

impl Proxy {
    pub(super) fn problems(&self) -> Vec<String> {
        let urls = self.http.iter().chain(&self.https);
        let mut found: Vec<_> =
            urls.filter_map(|url| url_fault(url, &["http", "https", "socks5h"])).collect();
        if self.http.is_none() && self.https.is_none() {
            found.push("set `http` or `https`".into());
        }
        let odd =
            self.no_proxy.iter().filter(|entry| !is_word(entry.trim_start_matches(['*', '.', ':']), "-._:/"));
        found.extend(odd.map(|entry| format!("`{entry}` in no_proxy is not one host, domain or range")));
        found
    }

    fn urls(&self) -> impl Iterator<Item = (&str, &String)> {
        let both = [("http", self.http.as_ref()), ("https", self.https.as_ref().or(self.http.as_ref()))];
        both.into_iter().filter_map(|(scheme, url)| Some((scheme, url?)))
    }
}

/// HTTP_PROXY, HTTPS_PROXY and NO_PROXY, with the cluster exempt; none without a proxy.
pub fn proxy_variables(settings: &Settings) -> Result<Vec<(String, String)>> {
    let Some(proxy) = &settings.proxy else { return Ok(Vec::new()) };
    let urls = proxy.urls().map(|(scheme, url)| (format!("{}_PROXY", scheme.to_uppercase()), url.clone()));
    Ok(urls.chain([("NO_PROXY".into(), exempt(proxy, settings)?.join(","))]).collect())
}

fn exempt(proxy: &Proxy, settings: &Settings) -> Result<Vec<String>> {
    let ranges: Vec<IpNet> = proxy.no_proxy.iter().filter_map(|entry| entry.parse().ok()).collect();
    let is_covered =
        |host: &str| host.parse().is_ok_and(|ip: IpAddr| ranges.iter().any(|range| range.contains(&ip)));
    let mut all = Vec::from(["localhost", "127.0.0.1", "::1", ".svc"].map(String::from));
    all.push(format!(".{}", settings.dns_domain));
    all.extend(Some(settings.cluster_name().to_lowercase()).filter(|name| is_dns_name(name)));
    all.extend(
        settings.pod_cidr.split(',').chain(settings.service_cidr.split(',')).map(|range| range.trim().into()),
    );
    all.extend(settings.endpoint.as_deref().map(|endpoint| addresses::host_of(endpoint).into()));
    all.extend(settings.vip.as_ref().map(|vip| vip.address.to_string()));
    all.extend(
        inventory::nodes("all")?
            .into_iter()
            .map(|node| node.cluster_address)
            .filter(|host| !is_covered(host)),
    );
    all.extend(proxy.no_proxy.iter().cloned());
    all.sort();
    all.dedup();
    Ok(all)
}

pub(super) fn apt_config(settings: &Settings) -> Result<Option<String>> {
    let Some(proxy) = &settings.proxy else { return Ok(None) };
    let mut hosts = exempt(proxy, settings)?;
    hosts.retain(|host| is_word(host, "-._"));
    let mut text = format!("{MARK}\n");
    for (scheme, url) in proxy.urls() {
        text += &format!("Acquire::{scheme}::Proxy \"{url}\";\n");
        text.extend(hosts.iter().map(|host| format!("Acquire::{scheme}::Proxy::{host} \"DIRECT\";\n")));
    }
    Ok(Some(text))
}

pub(super) fn drop_in(settings: &Settings) -> Result<Option<String>> {
    let line =
        |(name, value): (String, String)| format!("Environment=\"{name}={}\"\n", value.replace('%', "%%"));
    let lines: String = proxy_variables(settings)?.into_iter().map(line).collect();
    Ok((!lines.is_empty()).then(|| format!("{MARK}\n[Service]\n{lines}")))
}
