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
    /// Hosts, domains and ranges to reach directly, beside the cluster's own. The nodes' own /24
    /// or /64 is exempt already; a live cluster takes a node from elsewhere only if this holds it.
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

    /// Whether `no_proxy` has this address or name, or a range or domain that holds it.
    pub fn exempts(&self, host: &str) -> bool {
        covers(&self.no_proxy, host)
    }

    /// `others` are the cluster's hosts, domains and ranges that `cluster` doesn't tell. `live` is the
    /// NO_PROXY of a running control plane.
    pub fn rules(&self, cluster: &Topology, others: Vec<String>, live: &[String]) -> Result<ProxyRules> {
        let both = [("http", self.http.clone()), ("https", self.https.clone().or(self.http.clone()))];
        let urls = both.into_iter().filter_map(|(scheme, url)| Some((scheme, url?))).collect();
        let (mut exempt, mut nodes) = (exempt(self, cluster, others), Vec::new());
        for host in inventory::nodes("all")?.into_iter().map(|node| node.cluster_address) {
            if let Some(entry) = self.entry_for_node(&host, live) {
                exempt.push(entry);
                nodes.push(host);
            }
        }
        exempt.sort();
        exempt.dedup();
        Ok(ProxyRules { urls, exempt, nodes })
    }

    /// A change of the list restarts containerd and the control plane. So a node is exempt by its subnet, in
    /// which the next one is likely to be too, and an entry that `live` has for it stays.
    fn entry_for_node(&self, host: &str, live: &[String]) -> Option<String> {
        let is_live = |entry: &str| live.iter().any(|it| it == entry);
        let Ok(ip) = host.parse::<IpAddr>() else {
            return (is_live(host) || !self.exempts(host)).then(|| host.into());
        };
        let subnet = subnet_of(ip);
        (!self.exempts(host)).then(|| if is_live(host) && !is_live(&subnet) { host.into() } else { subnet })
    }

    /// For a node that is to join a control plane whose NO_PROXY is `live`.
    pub fn obstacle_to_join(&self, host: &str, live: &[String]) -> Option<String> {
        let entry =
            host.parse().map_or("its domain".into(), |ip| format!("a range such as {}", subnet_of(ip)));
        (!live.is_empty() && !covers(live, host) && !self.exempts(host)).then(|| {
            format!(
                "the cluster would reach {host} through the proxy. Add {entry} to `proxy.no_proxy`, wide enough for \
                 later nodes too, since each change there restarts containerd and the control plane, node by node"
            )
        })
    }
}

fn subnet_of(ip: IpAddr) -> String {
    IpNet::new(ip, if ip.is_ipv4() { 24 } else { 64 }).unwrap_or(ip.into()).trunc().to_string()
}

/// As Go's programs read NO_PROXY.
fn covers(entries: &[String], host: &str) -> bool {
    entries.iter().any(|entry| match host.parse::<IpAddr>() {
        Ok(ip) => entry.parse().is_ok_and(|range: IpNet| range.contains(&ip)) || entry.parse() == Ok(ip),
        Err(_) => {
            let (host, entry) = (host.to_lowercase(), entry.to_lowercase());
            host == entry || host.ends_with(&format!(".{}", entry.trim_start_matches(['*', '.'])))
        }
    })
}

/// Empty without a proxy.
#[derive(Default)]
pub struct ProxyRules {
    /// By scheme.
    pub urls: Vec<(&'static str, String)>,
    pub exempt: Vec<String>,
    /// The nodes that `no_proxy` doesn't name, for programs that take no range.
    pub nodes: Vec<String>,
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

fn exempt(proxy: &Proxy, cluster: &Topology, others: Vec<String>) -> Vec<String> {
    let is_covered = |host: &str| host.parse::<IpAddr>().is_ok() && proxy.exempts(host);
    let mut all = Vec::from(["localhost", "127.0.0.1", "::1", ".svc"].map(String::from));
    all.push(format!(".{}", cluster.dns_domain));
    all.extend(Some(cluster.name.to_lowercase()).filter(|name| is_dns_name(name)));
    all.extend(
        cluster.pod_cidr.split(',').chain(cluster.service_cidr.split(',')).map(|range| range.trim().into()),
    );
    all.extend(cluster.endpoint.map(|endpoint| address::host_of(endpoint).into()));
    all.extend(cluster.vip.map(String::from));
    all.extend(others.into_iter().filter(|host| !is_covered(host)));
    all.extend(proxy.no_proxy.iter().cloned());
    all
}
