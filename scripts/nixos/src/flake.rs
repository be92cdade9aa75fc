//! The flake, and the programs that read it on the operator's machine.

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    system::{Evaluated, System},
};

pub const NIX: [&str; 3] = ["nix", "--extra-experimental-features", "nix-command flakes"];

/// So that a plan writes no lock file, and a rebuild takes the inputs that were evaluated.
pub const KEEP_LOCK: &str = "--no-write-lock-file";

/// The stage `programs`. A missing program is an error, and any exit status shows that it is there.
pub fn check_programs(settings: &Settings) -> Result<()> {
    if !settings.rebuild {
        return Ok(());
    }
    // It opens the store, since evaluations that make a new one side by side trip over each other.
    let nix = process::observe(NIX).args(["eval", "--expr", "null"]);
    all_problems(run_all([nix, process::observe(["nixos-rebuild", "--help"])]))
}

/// As nix takes it: without `./` a folder's name would be looked up in the registry.
pub fn reference(settings: &Settings) -> Result<String> {
    let flake = settings.flake.trim();
    Ok(match flake.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", process::observe(["printenv", "HOME"]).text()?),
        None if flake.starts_with(['.', '/']) || flake.contains(':') => flake.into(),
        None => format!("./{flake}"),
    })
}

pub fn attribute<'a>(node: &'a Node, settings: &'a Settings) -> Result<&'a str> {
    let name = settings.attribute.as_ref().unwrap_or(&node.name);
    // nixos-rebuild puts it between quotes, and escapes nothing.
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(
        is_plain,
        Code::Invalid,
        "`{name}` can't be an `attribute`; use letters, digits, `-`, `_` and `.`"
    );
    Ok(name)
}

/// The node's system. Nothing is built.
pub fn system(node: &Node, settings: &Settings) -> Result<System> {
    let (flake, name) = (reference(settings)?, attribute(node, settings)?);
    let eval = |path: String| {
        let command = process::observe(NIX).args(["eval", "--json", KEEP_LOCK]).args(&settings.arguments);
        command.arg(format!("{flake}#nixosConfigurations{path}")).timeout(settings.timeout).label("nix eval")
    };
    report::step(format!("evaluate {flake}#{name}"));
    let config = eval(format!(".\"{name}\".config")).args(["--apply", include_str!("system.nix")]);
    let error = match config.json::<Evaluated>() {
        Err(error) if error.code == Code::Exited => error,
        evaluated => return evaluated.map(System::from),
    };
    match eval(String::new()).args(["--apply", "builtins.attrNames"]).json::<Vec<String>>() {
        Ok(names) if !names.iter().any(|known| known == name) => bail!(
            "{flake} has no nixosConfigurations.{name}, only [{}]; add it, or set the node's `attribute` in `overrides`",
            names.join(", ")
        ),
        _ => Err(error.context(format_args!("evaluate {flake}#{name}"))),
    }
}
