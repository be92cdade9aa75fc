//! Turning swap off for good.

use garboard_sdk::systemd::systemctl;

use crate::{distribution::ledger, prelude::*};

const OFF: &[u8] = b"#garboard# ";

pub fn turn_off(node: &Node, facts: &Facts, fstab: &File, old_fstab: &[u8]) -> Result<()> {
    let new_fstab = without_swap(old_fstab);
    let enabled: Vec<_> = facts.all("swap-unit").filter_map(|line| line.strip_suffix(" enabled")).collect();
    let has_swap = facts.has("swap") || new_fstab != old_fstab || !enabled.is_empty();
    // Generators hang units on this target: for zram, and for a swap partition once fstab has none.
    if has_swap && !facts.lists("swap-unit", "swap.target masked") {
        ledger::add(node, "masked", &["swap.target"])?;
        systemctl(node, ["mask", "swap.target"]).run()?;
    }
    if !enabled.is_empty() {
        ledger::add(node, "disabled", &enabled)?;
        systemctl(node, ["disable"]).args(enabled).run()?;
    }
    if new_fstab != old_fstab {
        fstab.write(new_fstab)?;
    }
    if facts.has("swap") {
        node.change(["swapoff", "--all"]).sudo().run()?;
    }
    Ok(())
}

/// Comments out the entries whose third field is `swap`. All else stays byte for byte.
pub fn without_swap(fstab: &[u8]) -> Vec<u8> {
    let mut new = Vec::new();
    for line in fstab.split_inclusive(|byte| *byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let entry = text.trim_start_matches('\u{feff}').trim_start();
        if !entry.starts_with('#') && entry.split_ascii_whitespace().nth(2) == Some("swap") {
            new.extend(OFF);
        }
        new.extend(line);
    }
    new
}

/// Undoes [`without_swap`].
pub fn with_swap(fstab: &[u8]) -> Vec<u8> {
    let lines = fstab.split_inclusive(|byte| *byte == b'\n');
    lines.flat_map(|line| line.strip_prefix(OFF).unwrap_or(line)).copied().collect()
}
