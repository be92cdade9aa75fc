//! The stage `evaluate`: what a node runs, what it should, and what would stop a rebuild.

use garboard_cluster::facts::Facts;
use garboard_sdk::prelude::*;

use crate::{Settings, flake, reboot, system::System};

/// A switch that fails half-way leaves the new system current, so the link alone doesn't tell.
pub const UNFINISHED: &str = "rebuild";

pub struct Survey {
    pub running: String,
    pub booting: String,
    /// Those of the running system.
    pub inhibitors: Json,
    /// The parts of the running system that only a boot puts to use, and that differ from the booted one's.
    pub unbooted: Vec<String>,
    pub user: String,
    pub groups: Vec<String>,
}

impl Survey {
    pub fn of(node: &Node) -> Result<Self> {
        let facts = Facts::of(node.observe_sh(include_str!("survey.sh")).label("look at the system"))?;
        let [running, booting, user] = ["running", "booting", "user"].map(|key| facts.get(key).to_owned());
        ensure!(!user.is_empty(), "can't tell the login user of {}", node.name);
        Ok(Self {
            running,
            booting,
            // NixOS too takes a file that isn't JSON for an empty one.
            inhibitors: facts.get("inhibitors").parse().unwrap_or_default(),
            unbooted: facts.all("unbooted").map(String::from).collect(),
            user,
            groups: facts.get("groups").split(' ').map(String::from).collect(),
        })
    }

    pub fn is_root(&self) -> bool {
        self.user == "root"
    }

    /// The system to switch to, unless the node has it.
    pub fn due(&self, node: &Node, settings: &Settings) -> Result<Option<System>> {
        if !settings.rebuild {
            return Ok(None);
        }
        let (store, key) = (state::this_run(), format!("system/{}", node.name));
        let wanted = match store.get_json::<System>(&key)? {
            Some(wanted) => wanted,
            None => flake::system(node, settings)?,
        };
        store.set_json(&key, &wanted)?;
        let has_it =
            self.running == wanted.path && self.booting == wanted.path && !node.is_owed(UNFINISHED)?;
        Ok((!has_it).then_some(wanted))
    }
}

pub fn is_due(node: &Node, settings: &Settings) -> Result<bool> {
    Ok(Survey::of(node)?.due(node, settings)?.is_some())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let survey = Survey::of(node)?;
    ensure!(
        !survey.running.is_empty(),
        "{} doesn't run NixOS: it has no /run/current-system. Install that first, or leave the node out",
        node.name
    );
    let Some(wanted) = survey.due(node, settings)? else { return Ok(()) };
    if !survey.is_root() {
        ensure!(
            node.observe(["sudo", "-k", "-n", "true"]).succeeds()?,
            "sudo asks {} for a password, which nixos-rebuild can't give; set \
             security.sudo.wheelNeedsPassword = false there, or log in as root",
            survey.user
        );
    }
    reboot::reason(node, &survey, &wanted, settings).map(drop)
}
