//! A workload in each tool's own words.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use garboard_bed::tools;
use serde_json::{Map, Value, json};

use crate::{
    site::Site,
    workload::{Step, Workload},
};

/// The key exchange and cipher that cost least, which OpenSSH doesn't choose by itself.
pub const LEAN: [&str; 4] = ["-o", "KexAlgorithms=curve25519-sha256", "-c", "aes256-gcm@openssh.com"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    Garboard,
    /// One ssh for each node, all at once, with the workload as one script; scp for the upload
    Floor,
    /// The same, with a cheaper key exchange and cipher
    LeanFloor,
    Pyinfra,
    Ansible,
    /// `kubectl apply --server-side`, for manifests
    Kubectl,
    /// `rsync -c`, for a folder
    Rsync,
    /// The same, with a cheaper key exchange and cipher
    LeanRsync,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Garboard => "Garboard",
            Self::Floor => "floor",
            Self::LeanFloor => "lean floor",
            Self::Pyinfra => "pyinfra",
            Self::Ansible => "Ansible",
            Self::Kubectl => "kubectl",
            Self::Rsync => "rsync",
            Self::LeanRsync => "lean rsync",
        }
    }

    /// Writes its input files, and gives the programs to run side by side.
    pub fn prepare(self, garboard: &Path, site: &Site, workload: Workload) -> Result<Vec<Command>> {
        let steps = workload.steps();
        match self {
            Self::Garboard => Ok(vec![with_garboard(garboard, site, &steps)?]),
            Self::Floor => with_ssh(site, &steps, &[]),
            Self::LeanFloor => with_ssh(site, &steps, &LEAN),
            Self::Pyinfra => Ok(vec![with_pyinfra(site, &steps)?]),
            Self::Ansible => Ok(vec![with_ansible(site, &steps)?]),
            Self::Kubectl | Self::Rsync | Self::LeanRsync => bail!("{} runs no steps", self.name()),
        }
    }
}

fn with_garboard(garboard: &Path, site: &Site, steps: &[Step]) -> Result<Command> {
    let step = |(index, step): (usize, &Step)| {
        let name = format!("step-{index}");
        match step {
            Step::Run(line) => json!({ "name": name, "run": line }),
            Step::Write { path, content } => {
                json!({ "name": name, "file": { "path": path, "content": content } })
            }
            Step::Upload { path } => json!({ "name": name, "file": { "path": path, "source": path } }),
        }
    };
    apply_steps(garboard, site, &steps.iter().enumerate().map(step).collect::<Vec<_>>())
}

/// `garboard apply`, with these steps of `builtin:steps` for each of the site's nodes.
pub fn apply_steps(garboard: &Path, site: &Site, steps: &[Value]) -> Result<Command> {
    apply(garboard, site, json!({ "use": "builtin:steps", "with": { "steps": steps } }))
}

pub fn apply(garboard: &Path, site: &Site, workflow: Value) -> Result<Command> {
    let reach = if site.is_local { json!({ "local": true }) } else { json!({}) };
    let nodes: Map<_, _> = site.nodes.iter().map(|node| (node.name.clone(), reach.clone())).collect();
    let environment = json!({
        "name": "bench",
        "nodes": nodes,
        "ssh": { "config": "ssh_config" },
        "workflows": [workflow],
    });
    write(site, "garboard.yaml", format!("{environment:#}"))?;
    let mut command = isolated(garboard, &site.controller());
    command.arg("apply").env("GARBOARD_NOTES", site.controller().join("notes"));
    Ok(command)
}

fn with_ssh(site: &Site, steps: &[Step], options: &[&str]) -> Result<Vec<Command>> {
    let mut script = String::from("set -e\n");
    let mut upload = None;
    for step in steps {
        match step {
            Step::Run(line) => script += &format!("{line}\n"),
            Step::Write { path, content } => {
                script += &format!(
                    "text='{content}'\nprintf %s \"$text\" | cmp -s - {path} ||\n    \
                     {{ printf %s \"$text\" >{path}.new; mv {path}.new {path}; }}\n"
                );
            }
            Step::Upload { path } => upload = Some(path),
        }
    }
    write(site, "floor.sh", script)?;
    let mut commands = Vec::new();
    for node in &site.nodes {
        let mut command =
            isolated(Path::new(if upload.is_some() { "scp" } else { "ssh" }), &site.controller());
        command.args(["-F", "ssh_config"]).args(options);
        match upload {
            Some(path) => command.arg(path).arg(format!("{}:{path}", node.name)),
            None => {
                command.args([&node.name, "sh"]).stdin(fs::File::open(site.controller().join("floor.sh"))?)
            }
        };
        commands.push(command);
    }
    Ok(commands)
}

fn with_pyinfra(site: &Site, steps: &[Step]) -> Result<Command> {
    let operation = |step: &Step| match step {
        Step::Run(line) => format!("server.shell(commands=[{line:?}])\n"),
        Step::Write { path, .. } | Step::Upload { path } => {
            format!("files.put(src={path:?}, dest={path:?}, create_remote_dir=False)\n")
        }
    };
    let operations: String = steps.iter().map(operation).collect();
    write(site, "deploy.py", format!("from pyinfra.operations import files, server\n\n{operations}"))?;
    let data = json!({ "ssh_config_file": site.controller().join("ssh_config") });
    let hosts: String = site.nodes.iter().map(|node| format!("    ({:?}, {data}),\n", node.name)).collect();
    write(site, "inventory.py", format!("nodes = [\n{hosts}]\n"))?;
    let mut command = isolated(&rival("pyinfra")?, &site.controller());
    command.args(["--yes", "--parallel", &site.nodes.len().to_string(), "inventory.py", "deploy.py"]);
    Ok(command)
}

fn with_ansible(site: &Site, steps: &[Step]) -> Result<Command> {
    let task = |step: &Step| match step {
        Step::Run(line) => json!({ "ansible.builtin.command": line }),
        Step::Write { path, .. } | Step::Upload { path } => {
            json!({ "ansible.builtin.copy": { "src": path, "dest": path } })
        }
    };
    let tasks: Vec<_> = steps.iter().map(task).collect();
    write(
        site,
        "playbook.yaml",
        json!([{ "hosts": "all", "gather_facts": false, "tasks": tasks }]).to_string(),
    )?;
    // Left alone, Ansible would put its temporary files in the account's real home.
    let host = |node: &crate::site::Node| -> (String, Value) {
        (node.name.clone(), json!({ "ansible_remote_tmp": node.home.join(".ansible") }))
    };
    let hosts: Map<_, _> = site.nodes.iter().map(host).collect();
    write(site, "hosts.json", json!({ "all": { "hosts": hosts } }).to_string())?;
    let config = format!(
        "[defaults]\nforks = {}\ninterpreter_python = {}\n\n[ssh_connection]\npipelining = true\n\
         ssh_args = -F \"{}\" -o ControlMaster=auto -o ControlPersist=10m\n",
        site.nodes.len().min(50),
        rival("python")?.display(),
        site.controller().join("ssh_config").display(),
    );
    write(site, "ansible.cfg", config)?;
    let mut command = isolated(&rival("ansible-playbook")?, &site.controller());
    command.args(["--inventory", "hosts.json", "playbook.yaml"]);
    Ok(command)
}

fn rival(program: &str) -> Result<PathBuf> {
    let path = tools::cache().join("bench-venv/bin").join(program);
    ensure!(path.exists(), "{} is missing: run `tools/setup bench`", path.display());
    Ok(path)
}

/// Sees nothing of the user's configuration, and leaves nothing outside `home`.
pub fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).stdin(Stdio::null()).env_clear();
    command.env("PATH", env::var_os("PATH").unwrap_or_default());
    command.env("HOME", home).env("LC_ALL", "C.UTF-8");
    command
}

fn write(site: &Site, name: &str, text: String) -> Result<()> {
    Ok(fs::write(site.controller().join(name), text)?)
}
