//! The nodes of one measure, and the folder that the contenders run in.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Result;
use garboard_bed::{relay::Relay, sshd::SshNodes};

pub struct Site {
    pub nodes: Vec<Node>,
    /// Whether its one node is this machine, without SSH.
    pub is_local: bool,
    pub round_trip: Duration,
    _relays: Vec<Relay>,
    bed: SshNodes,
}

pub struct Node {
    /// Also its alias in the site's ssh_config.
    pub name: String,
    pub home: PathBuf,
}

impl Site {
    pub fn local() -> Result<Self> {
        let mut site = Self::start(0, Duration::ZERO)?;
        site.nodes.push(Node { name: "here".into(), home: site.controller() });
        site.is_local = true;
        Ok(site)
    }

    /// With a `round_trip`, each node is behind a relay that adds it.
    pub fn start(count: u32, round_trip: Duration) -> Result<Self> {
        let bed = SshNodes::with_nodes((1..=count).map(|number| format!("n{number}")))?;
        let (mut nodes, mut relays) = (Vec::new(), Vec::new());
        let (mut config, mut known_hosts) = (String::new(), String::new());
        for sshd in bed.nodes() {
            let mut port = sshd.port();
            if !round_trip.is_zero() {
                let relay = Relay::start(sshd.socket_addr(), round_trip / 2)?;
                port = relay.port();
                relays.push(relay);
            }
            config += &format!("Host {}\n  HostName 127.0.0.1\n  Port {port}\n", sshd.name());
            config += &format!("  User {}\n", sshd.user());
            known_hosts +=
                &sshd.known_hosts_lines()?.replace(&format!(":{} ", sshd.port()), &format!(":{port} "));
            nodes.push(Node { name: sshd.name().into(), home: sshd.home() });
        }
        config += &format!(
            "Host *\n  IdentityFile \"{}\"\n  IdentitiesOnly yes\n  IdentityAgent none\n  BatchMode yes\n  \
             StrictHostKeyChecking yes\n  UserKnownHostsFile \"{}\"\n  GlobalKnownHostsFile /dev/null\n",
            bed.client_key().display(),
            bed.known_hosts().display(),
        );
        fs::write(bed.known_hosts(), known_hosts)?;
        let site = Self { nodes, is_local: false, round_trip, _relays: relays, bed };
        fs::create_dir(site.controller())?;
        fs::write(site.controller().join("ssh_config"), config)?;
        Ok(site)
    }

    /// The contenders' working directory and home. It holds `ssh_config`.
    pub fn controller(&self) -> PathBuf {
        self.bed.dir().join("controller")
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.nodes.len() {
            _ if self.is_local => write!(out, "the local node")?,
            1 => write!(out, "1 node")?,
            count => write!(out, "{count} nodes")?,
        }
        if !self.round_trip.is_zero() {
            write!(out, ", {} ms round trip", self.round_trip.as_millis())?;
        }
        Ok(())
    }
}
