//! How long a large inventory takes to load, in each format.

use std::{fs, path::Path, process::Command, time::Instant};

use anyhow::{Result, ensure};
use garboard_bed::sshd::output_of;

pub const FILES: [&str; 5] = ["hosts.env", "hosts.ini", "ranges.ini", "hosts.yaml", "terraform.json"];

/// An inventory of workers in the format of one of [`FILES`], and an environment that uses it.
pub fn write(folder: &Path, file: &str, nodes: u32) -> Result<()> {
    let each = |line: fn(u32, String) -> String, between: &str| {
        let address = |n: u32| std::net::Ipv4Addr::from(0x0a00_0000 + n).to_string();
        (1..=nodes).map(|n| line(n, address(n))).collect::<Vec<_>>().join(between)
    };
    let text = match file {
        "hosts.env" => format!("WORKERS=\"{}\"\n", each(|n, ip| format!("wk-{n}={ip}"), "\n")),
        "hosts.ini" => format!("[kube_node]\n{}\n", each(|n, ip| format!("wk-{n} ansible_host={ip}"), "\n")),
        "ranges.ini" => format!("[kube_node]\nwk-[1:{nodes}]\n[all:vars]\nansible_user=ops\nsite=north\n"),
        "hosts.yaml" => format!(
            "kube_node:\n  hosts:\n{}\n",
            each(|n, ip| format!("    wk-{n}:\n      ansible_host: {ip}"), "\n")
        ),
        _ => format!(
            r#"{{"nodes": {{"value": {{{}}}}}}}"#,
            each(|n, ip| format!(r#""wk-{n}": {{"address": "{ip}", "groups": ["worker"]}}"#), ",\n")
        ),
    };
    fs::write(folder.join(file), text)?;
    Ok(fs::write(folder.join("garboard.yaml"), format!("name: large\ninventory: {file}\n"))?)
}

/// All of `garboard inventory`, which must list every node.
pub fn seconds(garboard: &Path, folder: &Path, nodes: u32) -> Result<f64> {
    let started = Instant::now();
    let listed = output_of(Command::new(garboard).arg("inventory").current_dir(folder))?;
    let seconds = started.elapsed().as_secs_f64();
    let found = listed.lines().filter(|line| line.starts_with("wk-") && line.contains("worker")).count();
    ensure!(found == nodes as usize, "garboard listed {found} of {nodes} nodes");
    Ok(seconds)
}
