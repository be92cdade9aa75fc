//! The stage `variables`: the root module's marker and input.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

use crate::{
    Settings, binding,
    machines::{self, Machine},
    settings::with_v,
    terraform,
};

const FILE: &str = "garboard.auto.tfvars.json";

pub const OURS: [&str; 5] = ["cluster", "proxmox", "image", "network", "nodes"];

pub fn run(settings: &Settings) -> Result<()> {
    terraform::require_module(settings)?;
    refuse_rivals(settings)?;
    // `init` may need the variables, and the marker must wait until the state has been seen.
    let file = settings.terraform_file(FILE).mode(0o600).show_diff();
    file.write(format!("{:#}\n", json!(all(settings)?)))?;
    terraform::check_owner(settings)?;
    binding::mark(&settings.terraform_file(binding::MARKER), settings)
}

/// For a scratch file, whose name can't end in `.json`. HCL reads a JSON value, but for its templates.
pub fn as_hcl(settings: &Settings) -> Result<String> {
    let literal = |value: &Json| value.to_string().replace("${", "$${").replace("%{", "%%{");
    Ok(all(settings)?.iter().map(|(name, value)| format!("{name} = {}\n", literal(value))).collect())
}

fn all(settings: &Settings) -> Result<BTreeMap<String, Json>> {
    let Settings { cluster, proxmox, image, network, .. } = settings;
    let version = with_v(&image.version);
    let iso_name = format!("talos-{version}-{:.8}-{}.iso", image.schematic, image.architecture);
    let nodes: BTreeMap<_, _> =
        machines::all(settings)?.iter().map(|one| (one.node.name.clone(), node(one))).collect();
    let ours = [
        json!({ "id": cluster.id, "name": cluster.name }),
        json!({
            "endpoint": proxmox.endpoint,
            "pool": proxmox.pool,
            "storage": proxmox.storage,
            "iso_storage": proxmox.iso_storage,
        }),
        json!({
            "schematic": image.schematic,
            "version": version,
            "architecture": image.architecture,
            "iso_name": image.iso_name.as_ref().unwrap_or(&iso_name),
        }),
        json!(network),
        json!(nodes),
    ];
    Ok(OURS.map(String::from).into_iter().zip(ours).chain(settings.terraform.variables.clone()).collect())
}

fn node(machine: &Machine) -> Json {
    json!({
        "vm_id": machine.id,
        "role": if machine.node.is_control_plane() { "controlplane" } else { "worker" },
        "host": machine.host,
        "cores": machine.cores,
        "memory": machine.memory,
        "disks": machine.disks,
        "tags": machine.tags,
        "networks": machine.networks,
    })
}

/// Files that Terraform loads by itself, and that set a variable of ours.
pub fn refuse_rivals(settings: &Settings) -> Result<()> {
    let is_ours = |name: &str| OURS.contains(&name) || settings.terraform.variables.contains_key(name);
    let mut lines = Vec::new();
    for name in settings.file(&settings.terraform.folder).entries()?.unwrap_or_default() {
        let stem = name.trim_end_matches(".json");
        if name == FILE || !(stem == "terraform.tfvars" || stem.ends_with(".auto.tfvars")) {
            continue;
        }
        let file = settings.terraform_file(&name);
        let text = file.read_text()?.unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}');
        let mut set = if stem == name {
            assigned(text)
        } else {
            let fields: BTreeMap<String, Json> = serde_json::from_str(text).context(file.path())?;
            fields.into_keys().collect()
        };
        set.retain(|name| is_ours(name));
        if !set.is_empty() {
            lines.push(format!(
                "{} also sets {}; remove that, or rename the file",
                file.path(),
                set.join(", ")
            ));
        }
    }
    ensure!(lines.is_empty(), Code::Invalid, "{}", lines.join("\n"));
    Ok(())
}

/// The names that are assigned at the least indentation, which is the top level's.
fn assigned(hcl: &str) -> Vec<String> {
    let names = hcl.lines().filter_map(|line| Some(line.split_once('=')?.0.trim_end()));
    let names = names.filter(|name| !name.trim_start().starts_with(['#', '/']));
    let indent = |name: &str| name.len() - name.trim_start().len();
    let least = names.clone().map(indent).min();
    names.filter(|name| Some(indent(name)) == least).map(|name| name.trim().into()).collect()
}
