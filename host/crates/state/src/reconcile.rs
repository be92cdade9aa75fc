//! Bringing a node what an earlier run could write only on this machine.

use std::collections::BTreeSet;

use garboard_effect::Result;
use serde::{Deserialize, Serialize};

use crate::{
    Journal, Storage, Values,
    backend::{Appended, Backend, VALUES, journal_file, open_mark},
    format::{Document, decode_whole, encode},
    held_lease::HeldLease,
    ledger::Listing,
    values::ValuesFile,
};

pub(crate) const CARRIED: &str = "carried-values.json";

/// A run's values, kept on this machine while their node may be away or wiped.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Carried {
    pub latest: ValuesFile,
    /// What the node is known to have been given.
    pub delivered: Values,
}

impl Document for Carried {
    const FORMAT: u32 = ValuesFile::FORMAT;
}

impl Carried {
    pub async fn read(storage: &Storage) -> Result<Option<Self>> {
        let Some(copies) = storage.copies() else { return Ok(None) };
        let Some(bytes) = copies.read(CARRIED).await? else { return Ok(None) };
        let hint = "move it away to go on with the values that the node has";
        decode_whole(&bytes).map(Some).map_err(|unreadable| unreadable.at(&copies.location(CARRIED), hint))
    }

    /// Merges key by key. Where both sides changed a key the node's wins, and the key is returned.
    pub fn merge(&self, on_node: Option<ValuesFile>) -> (ValuesFile, Vec<String>) {
        let Some(mut merged) = on_node.filter(|file| file.last_run != self.latest.last_run) else {
            return (self.latest.clone(), Vec::new());
        };
        let nothing = Values::default();
        let base = if merged.first_run == self.latest.first_run { &self.delivered } else { &nothing };
        let ours = &self.latest.values;
        let keys: BTreeSet<_> = [base, ours]
            .into_iter()
            .flat_map(|side| {
                side.namespaces().flat_map(|space| side.keys(space).map(move |key| (space, key)))
            })
            .collect();
        let mut conflicts = Vec::new();
        for (space, key) in keys {
            let (base, ours, theirs) =
                (base.get(space, key), ours.get(space, key), merged.values.get(space, key));
            if theirs == base {
                merged.values.set(space, key, ours.cloned());
            } else if ours != base && ours != theirs {
                conflicts.push(format!("{space}/{key}"));
            }
        }
        (merged, conflicts)
    }
}

/// Returns the values that the run begins with.
pub(crate) async fn values(held: &HeldLease, warnings: &mut Vec<String>) -> Result<Option<ValuesFile>> {
    let HeldLease { run, storage, .. } = held;
    let stored = ValuesFile::read(storage.home()).await?;
    let Some(carried) = Carried::read(storage).await? else { return Ok(stored) };
    let (mut merged, conflicts) = carried.merge(stored);
    if !conflicts.is_empty() {
        let aside = format!("values-of-{run}.json");
        storage.disk.put(&aside, encode(&carried.latest)?).await?;
        warnings.push(format!(
            "run {} saved values while their node was away, and another run has since changed the same \
             keys ({}); the node's are used, and the others are kept in {}",
            carried.latest.last_run,
            conflicts.join(", "),
            storage.disk.location(&aside)
        ));
    }
    merged.last_run.clone_from(run);
    if !storage.home().replace(run, VALUES, &encode(&merged)?).await? {
        return Err(held.fenced());
    }
    storage.disk.remove(&[CARRIED.into()]).await?;
    Ok(Some(merged))
}

/// Completes the node's journals from this machine's copies. A copy is open until the node has all of it.
pub(crate) async fn journals(
    held: &HeldLease,
    listing: &mut Listing,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let HeldLease { run: holder, storage: Storage { disk, node: Some(node), .. }, .. } = held else {
        return Ok(());
    };
    let disk = &**disk;
    disk.prepare().await?;
    let copies = Listing::read(disk).await?;
    for run in &copies.open {
        let name = journal_file(run);
        let copy = disk.read(&name).await?.unwrap_or_default();
        let stored = node.read(&name).await?.unwrap_or_default();
        if let Some(rest) = copy.strip_prefix(stored.as_slice()).filter(|rest| !rest.is_empty()) {
            Journal::parse(&copy, &disk.location(&name))?;
            // Later runs may hold the results of its intents, so they are read again with it.
            listing.runs.insert(run.clone());
            let reopened: Vec<_> = listing.runs.range(run.clone()..).cloned().collect();
            node.touch(&reopened.iter().map(|run| open_mark(run)).collect::<Vec<_>>()).await?;
            listing.open.extend(reopened);
            if !matches!(node.append(holder, run, stored.len() as u64, rest).await?, Appended::Done) {
                return Err(held.fenced());
            }
        } else if !stored.starts_with(&copy) {
            warnings.push(format!(
                "{} differs from {}, which is used",
                disk.location(&name),
                node.location(&name)
            ));
        }
        disk.remove(&[open_mark(run)]).await?;
    }
    copies.prune(disk).await
}
