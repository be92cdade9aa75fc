//! The proxy, with the cluster's own addresses exempt.

use std::net::IpAddr;

use garboard_sdk::syntax::{is_dns_name, is_word, url_fault};
use ipnet::IpNet;

use crate::prelude::*;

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
    pub fn check(&self, problems: &mut Problems) {
        let urls = self.http.iter().chain(&self.https);
        urls.filter_map(|url| url_fault(url, &["http", "https", "socks5h"]))
            .for_each(|why| problems.under("proxy", why));
        if self.http.is_none() && self.https.is_none() {
            problems.under("proxy", "set `http` or `https`");
        }
        let is_odd = |entry: &&String| !is_word(entry.trim_start_matches(['*', '.', ':']), "-._:/");
        for entry in self.no_proxy.iter().filter(is_odd) {
            problems.under("proxy", format!("`{entry}` in no_proxy is not one host, domain or range"));
        }
    }

    /// Whether `no_proxy` has the address, or a range that holds it.
    pub fn exempts(&self, ip: IpAddr) -> bool {
        let holds = |entry: &String| entry.parse().is_ok_and(|range: IpNet| range.contains(&ip));
        self.no_proxy.iter().any(|entry| holds(entry) || entry.parse() == Ok(ip))
    }

    /// `others` are the cluster's hosts, domains and ranges that `cluster` doesn't tell.
    pub fn rules(&self, cluster: &Topology, others: Vec<String>) -> Result<ProxyRules> {
        let both = [("http", self.http.clone()), ("https", self.https.clone().or(self.http.clone()))];
        let urls = both.into_iter().filter_map(|(scheme, url)| Some((scheme, url?))).collect();
        Ok(ProxyRules { urls, exempt: exempt(self, cluster, others)? })
    }
}

/// Empty without a proxy.
#[derive(Default)]
pub struct ProxyRules {
    /// By scheme.
    pub urls: Vec<(&'static str, String)>,
    pub exempt: Vec<String>,
}

impl ProxyRules {
    /// HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
    pub fn variables(&self) -> Vec<(String, String)> {
        let urls =
            self.urls.iter().map(|(scheme, url)| (format!("{}_PROXY", scheme.to_uppercase()), url.clone()));
        urls.chain((!self.urls.is_empty()).then(|| ("NO_PROXY".into(), self.exempt.join(",")))).collect()
    }

    /// For a systemd service.
    pub fn drop_in(&self) -> Option<String> {
        let line =
            |(name, value): (_, String)| format!("Environment=\"{name}={}\"\n", value.replace('%', "%%"));
        let lines: String = self.variables().into_iter().map(line).collect();
        (!lines.is_empty()).then(|| format!("{MARK}\n[Service]\n{lines}"))
    }
}

fn exempt(proxy: &Proxy, cluster: &Topology, others: Vec<String>) -> Result<Vec<String>> {
    let is_covered = |host: &str| host.parse().is_ok_and(|ip| proxy.exempts(ip));
    let mut all = Vec::from(["localhost", "127.0.0.1", "::1", ".svc"].map(String::from));
    all.push(format!(".{}", cluster.dns_domain));
    all.extend(Some(cluster.name.to_lowercase()).filter(|name| is_dns_name(name)));
    all.extend(
        cluster.pod_cidr.split(',').chain(cluster.service_cidr.split(',')).map(|range| range.trim().into()),
    );
    all.extend(cluster.endpoint.map(|endpoint| address::host_of(endpoint).into()));
    all.extend(cluster.vip.map(String::from));
    let nodes = inventory::nodes("all")?.into_iter().map(|node| node.cluster_address);
    all.extend(nodes.chain(others).filter(|host| !is_covered(host)));
    all.extend(proxy.no_proxy.iter().cloned());
    all.sort();
    all.dedup();
    Ok(all)
}
