//! What a node says about itself, under Ansible's names. One command asks for all, and the run keeps the answer.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::prelude::*;

#[rustfmt::skip]
pub const NAMES: &[&str] = &[
    "all_ipv4_addresses", "all_ipv6_addresses", "architecture", "default_ipv4", "default_ipv6", "distribution",
    "distribution_major_version", "distribution_release", "distribution_version", "domain", "fqdn", "hostname",
    "interfaces", "kernel", "kernel_version", "machine", "machine_id", "memtotal_mb", "nodename", "os_family",
    "pkg_mgr", "processor_nproc", "processor_vcpus", "service_mgr", "swaptotal_mb", "system", "user_dir",
    "user_gid", "user_id", "user_uid",
];

const AS_PRINTED: [&str; 9] = [
    "system",
    "kernel",
    "kernel_version",
    "machine",
    "machine_id",
    "nodename",
    "service_mgr",
    "user_dir",
    "user_id",
];

/// The `ID`s of os-release that Ansible doesn't just capitalise.
const DISTRIBUTIONS: [(&str, &str); 9] = [
    ("rhel", "RedHat"),
    ("centos", "CentOS"),
    ("almalinux", "AlmaLinux"),
    ("amzn", "Amazon"),
    ("ol", "OracleLinux"),
    ("arch", "Archlinux"),
    ("opensuse-leap", "openSUSE Leap"),
    ("sles", "SLES"),
    ("nixos", "NixOS"),
];

/// An `ID` or `ID_LIKE`, its family, and that family's package manager.
const FAMILIES: [(&str, &str, &str); 7] = [
    ("debian", "Debian", "apt"),
    ("ubuntu", "Debian", "apt"),
    ("fedora", "RedHat", "dnf"),
    ("rhel", "RedHat", "dnf"),
    ("suse", "Suse", "zypper"),
    ("arch", "Archlinux", "pacman"),
    ("alpine", "Alpine", "apk"),
];

/// Whether any node could have this fact. Those that aren't listed are network interfaces.
pub fn may_exist(name: &str) -> bool {
    NAMES.contains(&name) || name == "lo" || name.contains(|letter: char| letter.is_ascii_digit())
}

pub fn of(node: &Node) -> Result<Json> {
    let key = format!("facts/{}", node.name);
    if let Some(known) = state::this_run().get_json(&key)? {
        return Ok(known);
    }
    let command = node.observe_sh(include_str!("facts.sh")).label("gather facts");
    let printed = command.bytes().with_context(|| format!("gather the facts of {}", node.name))?;
    let facts = Report::of(&String::from_utf8_lossy(&printed)).facts();
    state::this_run().set_json(&key, &facts)?;
    Ok(facts)
}

/// The script's lines, by their first word.
struct Report<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Report<'a> {
    fn of(printed: &'a str) -> Self {
        let mut lines = BTreeMap::<_, Vec<_>>::new();
        for (word, text) in printed.lines().filter_map(|line| line.split_once(' ')) {
            lines.entry(word).or_default().push(text.trim());
        }
        Self(lines)
    }

    fn all(&self, word: &str) -> impl Iterator<Item = &'a str> {
        self.0.get(word).into_iter().flatten().copied()
    }

    fn one(&self, word: &str) -> Option<&'a str> {
        self.all(word).find(|text| !text.is_empty())
    }

    fn facts(&self) -> Json {
        let number = |word| self.one(word).and_then(|text| text.parse::<u64>().ok());
        let megabytes =
            |key| Some(self.all("memory").find_map(|line| after(line, key))?.parse::<u64>().ok()? / 1024);
        let fqdn = self.one("fqdn").or(self.one("nodename"));
        let mut facts = json!({
            "architecture": self.one("machine").map(|machine| if machine == "i686" { "i386" } else { machine }),
            "hostname": self.one("nodename").and_then(|name| name.split('.').next()),
            "fqdn": fqdn,
            "domain": fqdn.map(|name| name.split_once('.').map_or("", |(_, domain)| domain)),
            "processor_vcpus": number("vcpus"),
            "processor_nproc": number("nproc"),
            "memtotal_mb": megabytes("MemTotal:"),
            "swaptotal_mb": megabytes("SwapTotal:"),
            "user_uid": number("user_uid"),
            "user_gid": number("user_gid"),
        });
        for word in AS_PRINTED {
            facts[word] = json!(self.one(word));
        }
        self.add_distribution(&mut facts);
        self.add_network(&mut facts);
        without_nulls(facts)
    }

    fn add_distribution(&self, facts: &mut Json) {
        let field = |name: &str| {
            let value = self.all("release").find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
            value.map(|value| value.trim_matches(['"', '\''])).filter(|value| !value.is_empty())
        };
        let Some(id) = field("ID") else { return };
        let mut capitalised = id.to_owned();
        capitalised.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        let name =
            DISTRIBUTIONS.iter().find(|(known, _)| *known == id).map_or(&*capitalised, |(_, name)| name);
        let mut kin = [id].into_iter().chain(field("ID_LIKE").unwrap_or_default().split(' '));
        let family = kin.find_map(|id| FAMILIES.iter().find(|(known, ..)| *known == id));
        let point_release =
            self.one("debian").filter(|it| id == "debian" && it.starts_with(char::is_numeric));
        let version = point_release.or(field("VERSION_ID")).unwrap_or("NA");
        let nickname = field("VERSION").and_then(|version| version.split_once('(')?.1.strip_suffix(')'));
        facts["distribution"] = json!(name);
        facts["distribution_version"] = json!(version);
        facts["distribution_major_version"] = json!(version.split('.').next());
        facts["distribution_release"] = json!(field("VERSION_CODENAME").or(nickname).unwrap_or("NA"));
        facts["os_family"] = json!(family.map_or(name, |(_, family, _)| family));
        facts["pkg_mgr"] = json!(family.map(|(.., manager)| manager));
    }

    /// Without `ip` the network is not known, and its facts are undefined.
    fn add_network(&self, facts: &mut Json) {
        let links = BTreeMap::from_iter(self.all("link").map(|line| (device(line), line)));
        if links.is_empty() {
            return;
        }
        facts["interfaces"] = links.keys().copied().collect();
        for (family, version) in [("inet", 4), ("inet6", 6)] {
            let addresses = Vec::from_iter(self.all("address").filter_map(|line| Address::of(line, family)));
            let outer = addresses.iter().filter(|it| !it.address.starts_with("127.") && it.address != "::1");
            facts[format!("all_ipv{version}_addresses")] = outer.map(|it| it.address).collect();
            let link = |device: &str, key| links.get(device).and_then(|line| after(line, key));
            let describe_link = |device: &str, mut json: Json| {
                json["macaddress"] = json!(link(device, "link/ether"));
                json["mtu"] = json!(link(device, "mtu").and_then(|mtu| mtu.parse::<u32>().ok()));
                without_nulls(json)
            };
            let default = self.one(&format!("route{version}")).and_then(|route| {
                let (device, source) = (after(route, "dev")?, after(route, "src"));
                let is_used =
                    |it: &&Address| source.map_or(it.device == device, |source| it.address == source);
                let mut default = addresses.iter().find(is_used)?.describe();
                default["interface"] = json!(device);
                default["gateway"] = json!(after(route, "via"));
                Some(describe_link(device, default))
            });
            facts[format!("default_ipv{version}")] = default.unwrap_or_else(|| json!({}));
            // An interface's first address is its main one, and so is written last.
            for address in addresses.iter().rev().filter(|it| version == 4 && !NAMES.contains(&it.device)) {
                let interface = json!({ "device": address.device, "ipv4": address.describe() });
                facts[address.device.replace('-', "_")] = describe_link(address.device, interface);
            }
        }
    }
}

struct Address<'a> {
    device: &'a str,
    address: &'a str,
    prefix: &'a str,
    broadcast: &'a str,
}

impl<'a> Address<'a> {
    /// From a line of `ip -o addr`.
    fn of(line: &'a str, family: &str) -> Option<Self> {
        let written = after(line, family)?;
        let (address, prefix) = written.split_once('/').unwrap_or((written, "32"));
        Some(Self {
            device: device(line),
            address,
            prefix,
            broadcast: after(line, "brd").unwrap_or_default(),
        })
    }

    fn describe(&self) -> Json {
        let mut json = json!({ "address": self.address, "prefix": self.prefix });
        if let (Ok(address), Ok(prefix @ 0..=32)) =
            (self.address.parse::<Ipv4Addr>(), self.prefix.parse::<u32>())
        {
            let mask = Ipv4Addr::from(u32::MAX.checked_shl(32 - prefix).unwrap_or(0));
            json["netmask"] = json!(mask.to_string());
            json["network"] = json!((address & mask).to_string());
            json["broadcast"] = json!(self.broadcast);
        }
        json
    }
}

/// From a line of `ip -o`, such as `2: eth0@if5: <UP>`.
fn device(line: &str) -> &str {
    line.split_whitespace().nth(1).and_then(|word| word.split(['@', ':']).next()).unwrap_or_default()
}

/// The word that follows this one.
fn after<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    line.split_whitespace().skip_while(|it| *it != word).nth(1)
}

fn without_nulls(mut json: Json) -> Json {
    json.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !value.is_null()));
    json
}
