//! `file`, and the command that follows its change.

use garboard_sdk::prelude::*;

use crate::{
    settings::{Step, WantedFile},
    shell,
};

pub fn converge(node: &Node, step: &Step, wanted: &WantedFile) -> Result<()> {
    let follow_up = &step.name;
    if !shell::is_left_out(node, step)? {
        let file = node.file(&wanted.path).sudo_if(step.sudo);
        write(if step.then.is_some() { file.owes(follow_up) } else { file }, wanted)?;
    }
    // Also when `unless` now succeeds: an earlier run may have been cut off after the write.
    if let Some(script) = &step.then {
        node.run_if_owed(follow_up, shell::change(node, step, script))?;
    }
    Ok(())
}

fn write(mut file: File, wanted: &WantedFile) -> Result<bool> {
    if let Some(mode) = wanted.mode {
        file = file.mode(mode);
    }
    if let Some(owner) = &wanted.owner {
        file = file.owner(owner);
    }
    if let Some(group) = &wanted.group {
        file = file.group(group);
    }
    if wanted.show_diff {
        file = file.show_diff();
    }
    if wanted.hide_diff {
        file = file.hide_diff();
    }
    match (&wanted.content, &wanted.source) {
        (Some(content), _) => file.write(content),
        (None, Some(source)) => file.upload(source),
        (None, None) if wanted.absent => file.remove(),
        (None, None) => bail!(Code::Invalid, "`file` needs `content`, `source` or `absent: true`"),
    }
}
