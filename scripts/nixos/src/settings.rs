//! The settings, and what is wrong with them whatever the nodes say.

use std::num::NonZeroU16;

use garboard_cluster::{problems::require, version::Version};
use garboard_sdk::{Reach, prelude::*};

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "flake": "./nixos" }]))]
pub struct Settings {
    /// The flake: a folder, or a reference such as `github:OWNER/NAME`.
    pub flake: String,
    /// The name under `nixosConfigurations` [the node's]. Set it in `overrides`.
    pub attribute: Option<String>,
    /// With `false` the flake is not read, and no node is rebuilt.
    #[serde(default = "yes")]
    pub rebuild: bool,
    /// Whether each node builds its own system, in place of this machine.
    #[serde(default)]
    pub build_on_node: bool,
    /// The version of the flake's kubelet, for a system in which no package's name tells it.
    pub kubelet_version: Option<Version>,
    /// For both `nix eval` and `nixos-rebuild`, such as `--impure`.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// For `nixos-rebuild` alone, such as `--use-substitutes`.
    #[serde(default)]
    pub rebuild_arguments: Vec<String>,
    /// Whether the login user is made a trusted Nix user, which copying an unsigned system needs.
    #[serde(default = "yes")]
    pub trust_user: bool,
    /// Whether garbage is collected before a rebuild. No generation is deleted.
    #[serde(default)]
    pub collect_garbage: bool,
    /// Also deletes generations then, so that the node can't roll back to them: `old` for all but the
    /// current one, or an age such as `30d`.
    #[schemars(pattern(r"^(old|[0-9]+d)$"), example = &"30d")]
    pub delete_generations: Option<String>,
    /// The most workers that are rebuilt, and systems that are evaluated, at once.
    #[serde(default = "parallel")]
    pub parallel: NonZeroU16,
    /// For one evaluation, rebuild or collection.
    #[serde(default = "timeout")]
    pub timeout: TimeSpan,
    /// Further tries of a rebuild that failed.
    #[serde(default = "retries")]
    pub retries: u32,
    /// The time between them.
    #[serde(default = "retry_delay")]
    pub retry_delay: TimeSpan,
}

garboard_cluster::defaults! {
    yes: bool = true;
    parallel: NonZeroU16 = NonZeroU16::MIN.saturating_add(2);
    timeout: TimeSpan = mins(45);
    retries: u32 = 2_u32;
    retry_delay: TimeSpan = secs(20);
}

pub fn check(settings: &Settings) -> Result<()> {
    let flake = &settings.flake;
    let problem = match () {
        () if flake.trim().is_empty() || flake.starts_with('-') => "give a folder or a flake's reference",
        () if flake.contains('#') => "leave out `#…`: each node takes its own name, or its `attribute`",
        () => "",
    };
    require(problem.is_empty(), "/flake", format!("`{flake}` can't be the flake; {problem}"))?;
    let can_delete = settings.delete_generations.is_none() || settings.collect_garbage;
    require(can_delete, "/delete_generations", "this needs `collect_garbage: true` too")?;
    if let Some(node) = inventory::nodes("all")?.iter().find(|node| node.reach != Reach::Ssh) {
        bail!("{} is not reached by SSH; leave it out with this workflow's `nodes`", node.name);
    }
    Ok(())
}
