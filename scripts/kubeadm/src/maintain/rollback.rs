//! The snapshot from before an upgrade, which a control plane keeps as the only way back.

use garboard_cluster::prelude::*;

use super::backup;
use crate::Settings;

pub const ARCHIVE: &str = "before-upgrade.tar";
/// As `backup.file`, this stands for the snapshot.
const NAME: &str = "before-upgrade";
const FETCHED: &str = "rollback/fetched";

fn archive(node: &Node) -> File {
    node.file(format!("{}/{ARCHIVE}", backup::FOLDER)).sudo()
}

/// When the node's snapshot was taken, in seconds since 1970.
fn taken(node: &Node) -> Result<Option<u64>> {
    let look = node.observe_sh(r#"[ ! -f "$1" ] || date -r "$1" +%s"#).arg(archive(node).path()).sudo();
    Ok(look.label("look for the snapshot from before an upgrade").text()?.parse().ok())
}

fn save(node: &Node, taken: u64, settings: &Settings) -> Result<String> {
    settings.backup.try_recipients()?;
    settings.backup.download_apart(&archive(node), &settings.cluster_name(), NAME, taken)
}

pub fn is_chosen(settings: &Settings) -> bool {
    settings.backup.file.as_deref() == Some(NAME)
}

/// Every member must be restored from one file, so the newest comes here first.
pub fn fetch(settings: &Settings) -> Result<()> {
    let mut kept = Vec::new();
    for node in inventory::control_planes()? {
        kept.extend(taken(&node)?.map(|time| (time, node)));
    }
    let newest = kept.iter().max_by_key(|(time, _)| time);
    let (time, node) = newest.context(
        "no control plane keeps a snapshot from before an upgrade; set `backup.file` to a backup on this machine",
    )?;
    let path = save(node, *time, settings)?;
    if run::is_plan() { Ok(()) } else { state::this_run().set(FETCHED, path) }
}

pub fn fetched() -> Result<String> {
    let missing = || run::not_yet().with("the stage `fetch-snapshot` has not brought the snapshot here");
    state::this_run().get(FETCHED)?.ok_or_else(missing)?.into_text()
}

/// A node that leaves must not keep the cluster's keys, and the snapshot must not go with it.
pub fn refuse_loss(node: &Node, settings: &Settings) -> Result<()> {
    if taken(node)?.is_none() {
        return Ok(());
    }
    require_recipients(node, settings)?;
    settings.backup.try_recipients()
}

fn require_recipients(node: &Node, settings: &Settings) -> Result<()> {
    ensure!(
        !settings.backup.recipients.is_empty(),
        "{} keeps the only way back from the last upgrade, as {}. Set `backup.recipients`, and it is saved here \
         first; or delete it, if the upgrade is there to stay",
        node.name,
        archive(node).path()
    );
    Ok(())
}

pub fn take_from(node: &Node, settings: &Settings) -> Result<()> {
    if let Some(time) = taken(node)? {
        require_recipients(node, settings)?;
        save(node, time, settings)?;
    }
    delete(node)
}

pub fn delete(node: &Node) -> Result<()> {
    node.file(backup::FOLDER).sudo().remove_all().map(drop)
}

/// For a node that is wiped, and keeps its snapshot.
pub fn announce(node: &Node) -> Result<()> {
    if taken(node)?.is_some() {
        let path = archive(node);
        report::note(format!(
            "{} stays for `restore`, with the cluster's keys; `uninstall` deletes it",
            path.path()
        ));
    }
    Ok(())
}
