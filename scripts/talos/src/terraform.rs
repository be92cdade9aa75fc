//! Running OpenTofu or Terraform, and the stage `destroy`.

use garboard_sdk::{json::text, prelude::*};

use crate::{Settings, binding, variables};

const PLAN: &str = "garboard.tfplan";

/// What a plan does to one resource.
#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub action: String,
    pub address: String,
    /// The resource's type.
    pub kind: String,
}

impl Change {
    pub fn target(&self) -> String {
        format!("-target={}", self.address)
    }
}

pub fn destroy(settings: &Settings) -> Result<()> {
    let terraform = &settings.terraform;
    let targets = match run::chosen() {
        Some(names) => {
            let control_planes = inventory::control_planes()?;
            let kept = control_planes.iter().filter(|node| !names.contains(&node.name)).count();
            if kept > 0 && kept < control_planes.len() {
                report::warn(
                    "a rebuilt control plane can join only after `talosctl etcd remove-member` of its old self",
                );
            }
            names.iter().map(|name| format!("{}[{}]", terraform.vm_resource, json!(name))).collect()
        }
        None if terraform.rebuild_targets.is_empty() => vec![terraform.vm_resource.clone()],
        None => terraform.rebuild_targets.clone(),
    };
    let flags = targets.iter().map(|target| format!("-target={target}"));
    if !converge(settings, &flags.chain(["-destroy".into()]).collect::<Vec<_>>(), |_| Ok(true))? {
        report::warn(format!("the state has no {}, so nothing is destroyed", targets.join(" or ")));
    }
    Ok(())
}

/// Saves a plan, and applies it if `approve` says so. Returns whether Terraform found anything to change.
pub fn converge(
    settings: &Settings,
    flags: &[String],
    approve: impl FnOnce(&[Change]) -> Result<bool>,
) -> Result<bool> {
    require_module(settings)?;
    check_owner(settings)?;
    let saved = settings.terraform_file(PLAN).mode(0o600);
    saved.remove()?;

    // The variables are passed again, since a plan has withheld the write of their file.
    let hcl = variables::as_hcl(settings)?;
    let plan = |command: Command| {
        command
            .args(["-input=false", "-var-file", "{{VARIABLES}}"])
            .args(flags)
            .scratch_file("VARIABLES", &hcl)
    };
    let preview = || plan(observe(settings, ["plan", "-lock=false"]));
    let mut shown = preview().arg("-detailed-exitcode").output()?;
    let needed_init = asks_for_init(&shown)?;
    if needed_init {
        init(settings)?.status()?;
        shown = preview().arg("-detailed-exitcode").output()?;
    }
    if shown.status()? != 2 {
        return shown.check().map(|_| false);
    }
    if !needed_init {
        init(settings)?;
    }
    keep_state_private(settings)?;
    // Terraform keeps the mode of a file that exists.
    saved.write("")?;
    let applied = (|| {
        let save = plan(change(settings, ["plan", "-json", &format!("-out={PLAN}")])).output()?;
        let (events, text) = if save.is_withheld() {
            (preview().arg("-json").text()?, shown.stdout_text()?)
        } else {
            (save.text()?, observe(settings, ["show", PLAN]).text()?)
        };
        report::note(text.trim());
        if approve(&changes(&events))? {
            change(settings, ["apply", "-input=false", PLAN]).show_output().run()?;
        }
        Ok(())
    })();
    let removed = saved.remove();
    applied.and(removed).map(|_| true)
}

fn changes(events: &str) -> Vec<Change> {
    let events = events.lines().filter_map(|line| serde_json::from_str::<Json>(line).ok());
    let describe = |event: Json| {
        let (action, resource) = (text(&event["change"]["action"]), &event["change"]["resource"]);
        let [address, kind] = ["addr", "resource_type"].map(|key| text(&resource[key]).to_owned());
        (!matches!(action, "noop" | "read")).then(|| Change { action: action.into(), address, kind })
    };
    events.filter(|event| event["type"] == "planned_change").filter_map(describe).collect()
}

/// An empty file is no state to Terraform, which then writes into it. One that exists is never touched.
fn keep_state_private(settings: &Settings) -> Result<()> {
    for name in ["terraform.tfstate", "terraform.tfstate.backup"] {
        let file = settings.terraform_file(name).mode(0o600);
        if !file.exists()? {
            file.write("")?;
        }
    }
    Ok(())
}

pub fn require_module(settings: &Settings) -> Result<()> {
    let folder = settings.file(&settings.terraform.folder);
    let is_source =
        |name: &String| [".tf", ".tofu"].iter().any(|end| name.trim_end_matches(".json").ends_with(end));
    if folder.entries()?.unwrap_or_default().iter().any(is_source) {
        return Ok(());
    }
    let is_awaited = run::is_plan() && !settings.templates.is_empty();
    ensure!(!is_awaited, Code::Withheld, "{} has no module until its template is fetched", folder.path());
    bail!(Code::NotFound, "{} has no .tf file; set `terraform.folder` to the root module", folder.path())
}

/// Refuses another cluster's state, after `init` if its backend needs that.
pub fn check_owner(settings: &Settings) -> Result<()> {
    if !binding::check_state(settings)? {
        init(settings)?.status()?;
        ensure!(binding::check_state(settings)?, "the Terraform state can't be read, even after `init`");
    }
    Ok(())
}

fn init(settings: &Settings) -> Result<Output> {
    change(settings, ["init", "-input=false"]).run()
}

pub fn asks_for_init(output: &Output) -> Result<bool> {
    Ok(failed_with(output, "tofu init")? || failed_with(output, "terraform init")?)
}

/// Terraform wraps its errors' lines, anywhere.
pub fn failed_with(output: &Output, words: &str) -> Result<bool> {
    Ok(output.status()? == 1
        && output.stderr_text()?.split_whitespace().collect::<Vec<_>>().join(" ").contains(words))
}

pub fn observe<const N: usize>(settings: &Settings, words: [&str; N]) -> Command {
    prepared(process::observe([&settings.terraform.program]), settings, &words)
}

fn change<const N: usize>(settings: &Settings, words: [&str; N]) -> Command {
    prepared(process::change([&settings.terraform.program]), settings, &words)
}

fn prepared(command: Command, settings: &Settings, words: &[&str]) -> Command {
    let Settings { proxmox, terraform, .. } = settings;
    let command = command.args(words).cwd(settings.path(&terraform.folder));
    // Terraform puts these first after the subcommand, and takes no flag after a file's name.
    let command = command.env("TF_CLI_ARGS", "-no-color");
    let token = proxmox.token.iter().map(|token| (&proxmox.token_variable, Value::from(token)));
    let variables = token.chain(terraform.environment.iter().map(|(name, value)| (name, value.clone())));
    variables.fold(command, |command, (name, value)| command.env(name, value))
}
