//! `builtin:tailscale`, as far as it goes without a node. tests/cluster has the rest.

use crate::harness::Project;

const EXAMPLE: &str = include_str!("../../examples/tailscale/garboard.yaml");

#[test]
fn the_example_loads() {
    Project::new(EXAMPLE).run(&["stages"]).exits(0).says("tailscale/preflight").says("tailscale/network");
}

#[test]
fn bad_settings_are_refused_with_their_file() {
    for (good, bad, words) in [
        ("10.244.0.0/16", "10.244.0.0/33", "is not a CIDR"),
        ("accept_routes: true", "login_server: example.com", "start it with https://"),
        ("accept_routes: true", "subnet_routes: { enabled: true }", "no `routes`"),
        ("30080", "70000", "node_port"),
    ] {
        Project::new(&EXAMPLE.replace(good, bad)).run(&["stages"]).exits(2).says(words).says("garboard.yaml");
    }
}
