//! The settings, and what is wrong with them whatever the nodes say.

use std::{collections::BTreeSet, net::Ipv4Addr, num::NonZeroU16};

use garboard_cluster::{address, problems::require};
use garboard_sdk::{apt::Key, prelude::*, syntax};
use ipnet::IpNet;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "accept_routes": true }]))]
pub struct Settings {
    /// An auth key or an OAuth client's secret, for nodes that are not logged in. It is read only if there is one.
    pub auth_key: Option<Secret>,
    /// The coordination server that a node logs in to [Tailscale's].
    pub login_server: Option<String>,
    /// The name that a node logs in under [the node's]. Set it in `overrides`.
    pub hostname: Option<String>,
    /// The tags that a node asks for as it logs in, such as `tag:k8s`.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Whether the node uses the subnet routes that others advertise [left as it is].
    pub accept_routes: Option<bool>,
    /// Whether the node uses the tailnet's DNS settings, which its pods inherit [left as it is; off at a first login].
    pub accept_dns: Option<bool>,
    /// The interface that tailscaled makes.
    #[serde(default = "interface")]
    pub interface: String,
    /// For tailscaled to start, for a login, and for the rules to be in place.
    #[serde(default = "timeout")]
    pub timeout: TimeSpan,
    /// Where a node that lacks Tailscale gets it.
    #[serde(default)]
    pub repository: Repository,
    /// Lets pods reach the tailnet, under their node's address.
    pub pod_egress: Option<PodEgress>,
    /// Lets the tailnet reach NodePorts. Set it in `overrides` for a chosen node.
    pub node_ports: Option<NodePorts>,
    /// The subnets that the node advertises [left as they are]. Set it in `overrides` for a chosen node.
    pub subnet_routes: Option<SubnetRoutes>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Repository {
    /// Its URL [Tailscale's stable one]. `{os}` stands for debian or ubuntu.
    pub url: Option<String>,
    /// Its key's URL, which each node fetches [`CODENAME.noarmor.gpg` below `url`].
    pub key_url: Option<String>,
    /// Its key as a local file, in place of `key_url`.
    pub key_file: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct PodEgress {
    /// With `false` the rules are removed, as when the section is left out.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// The cluster's IPv4 range for pods.
    #[serde(default)]
    pub pod_cidr: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct NodePorts {
    /// With `false` the rules are removed, as when the section is left out.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// Tailnet IPv4 addresses that get a route, with this node's tailnet address as its source.
    #[serde(default)]
    pub peers: Vec<String>,
    /// The IPv4 range that the rules let in.
    #[serde(default = "tailnet")]
    pub from: String,
    /// The ports to open.
    #[serde(default)]
    pub ports: Vec<Port>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Port {
    /// The Service's `nodePort`.
    pub node_port: NonZeroU16,
    /// The port of the pods behind it.
    pub target_port: NonZeroU16,
    /// With `true` the port is UDP, and otherwise TCP.
    #[serde(default)]
    pub udp: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct SubnetRoutes {
    /// With `false` the node's subnet routes are withdrawn.
    #[serde(default = "yes")]
    pub enabled: bool,
    /// IPv4 or IPv6 ranges.
    #[serde(default)]
    pub routes: Vec<String>,
}

garboard_cluster::defaults! {
    yes: bool = true;
    interface: String = "tailscale0";
    tailnet: String = "100.64.0.0/10";
    timeout: TimeSpan = mins(2);
}

fn is_word(text: &str, longest: usize, marks: &str) -> bool {
    text.len() <= longest && syntax::is_word(text, marks)
}

fn ipv4_range(text: &str, pointer: &str) -> Result<IpNet> {
    let range = address::range(text).map_err(|problem| Error::in_settings(pointer, problem))?;
    require(range.addr().is_ipv4(), pointer, format!("{range} is IPv6; the rules are for IPv4"))?;
    Ok(range)
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let Repository { url, key_url, key_file } = &self.repository;
        let urls = [
            ("/login_server", &self.login_server),
            ("/repository/url", url),
            ("/repository/key_url", key_url),
        ];
        for (pointer, url) in urls {
            if let Some(fault) = url.as_deref().and_then(|url| syntax::url_fault(url, &["https", "http"])) {
                return Err(Error::in_settings(pointer, fault));
            }
        }
        require(
            key_url.is_none() || key_file.is_none(),
            "/repository",
            "set `key_url` or `key_file`, not both",
        )?;
        require(
            is_word(&self.interface, 15, ".-_"),
            "/interface",
            "give an interface's name, such as tailscale0",
        )?;
        let is_name = self.hostname.as_deref().is_none_or(|name| is_word(name, 253, ".-"));
        require(is_name, "/hostname", "a host name has only letters, digits, `-` and `.`")?;
        for (index, tag) in self.tags.iter().enumerate() {
            let is_tag = tag.strip_prefix("tag:").is_some_and(|name| is_word(name, 253, "-"));
            require(is_tag, &format!("/tags/{index}"), format!("`{tag}` is not a tag, such as tag:k8s"))?;
        }
        self.pod_range()?;
        self.open_ports().map(NodePorts::addresses).transpose()?;
        self.routes().map(drop)
    }

    /// None if pod egress is off.
    pub fn pod_range(&self) -> Result<Option<IpNet>> {
        let egress = self.pod_egress.as_ref().filter(|egress| egress.enabled);
        egress.map(|egress| ipv4_range(&egress.pod_cidr, "/pod_egress/pod_cidr")).transpose()
    }

    /// Whether the node needs firewall rules.
    pub fn has_rules(&self) -> bool {
        self.pod_egress.as_ref().is_some_and(|egress| egress.enabled) || self.open_ports().is_some()
    }

    pub fn open_ports(&self) -> Option<&NodePorts> {
        self.node_ports.as_ref().filter(|ports| ports.enabled)
    }

    /// None if the node's routes are not ours to set.
    pub fn routes(&self) -> Result<Option<BTreeSet<IpNet>>> {
        let Some(SubnetRoutes { enabled, routes }) = &self.subnet_routes else { return Ok(None) };
        if !enabled {
            return Ok(Some(BTreeSet::new()));
        }
        require(
            !routes.is_empty(),
            "/subnet_routes",
            "it is enabled with no `routes`; list some, or set `enabled: false`",
        )?;
        let parse = |(index, text): (usize, &String)| {
            let pointer = format!("/subnet_routes/routes/{index}");
            let route = address::range(text).map_err(|problem| Error::in_settings(&pointer, problem))?;
            require(
                route.prefix_len() > 0,
                &pointer,
                format!("{route} would make an exit node; list subnets"),
            )?;
            Ok(route)
        };
        routes.iter().enumerate().map(parse).collect::<Result<_>>().map(Some)
    }
}

impl Repository {
    pub fn local_key(&self) -> Option<Key> {
        self.key_file.clone().map(Key::File)
    }
}

impl NodePorts {
    /// `from` and `peers`.
    pub fn addresses(&self) -> Result<(IpNet, BTreeSet<Ipv4Addr>)> {
        let parse = |(index, text): (usize, &String)| {
            text.trim().parse().map_err(|_| {
                Error::in_settings(
                    format!("/node_ports/peers/{index}"),
                    format!("`{text}` is not an IPv4 address"),
                )
            })
        };
        let peers = self.peers.iter().enumerate().map(parse).collect::<Result<_>>()?;
        Ok((ipv4_range(&self.from, "/node_ports/from")?, peers))
    }
}
