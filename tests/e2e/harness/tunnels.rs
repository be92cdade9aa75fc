//! Proof, from sshd's own log, that traffic went through a node.

use garboard_bed::sshd::{Spec, Sshd};

/// A node whose [`tunnels`] can be counted.
pub fn tunnelling_node(name: &str) -> Spec {
    Spec::new(name).config("LogLevel DEBUG1")
}

/// How often the node has been asked to dial this loopback port.
pub fn tunnels(node: &Sshd, port: u16) -> usize {
    let target = format!("target 127.0.0.1 port {port}");
    node.log().lines().filter(|line| line.trim_end().ends_with(&target)).count()
}
