//! Finds a missing local file before the run starts, and not at its stage's turn.

use std::collections::BTreeSet;

use garboard_effect::{Code, Gate, Node, Reach, Result};

use crate::{script::Script, step::Step};

/// A file that an earlier stage of the run could make is left to its turn.
pub(crate) async fn check(script: &Script, gate: &dyn Gate) -> Result<()> {
    let (mut earlier, mut problems) = (BTreeSet::new(), Vec::new());
    let local: Vec<_> = script.nodes.iter().filter(|node| node.reach == Reach::Local).collect();
    for step in &script.steps {
        let Step { member, name, stage, .. } = &**step;
        let reads =
            if !stage.reads.is_empty() && runs_as_listed(script, step) { &stage.reads[..] } else { &[] };
        for path in reads {
            let may_come = earlier.iter().any(|id: &&String| gate.may_make_local(id, path));
            if !may_come && gate.lacks_local(&member.id, path).await {
                problems.push(format!(
                    "{}: {name}: {path} does not exist; give a path from the environment file's folder",
                    member.entry.locate_text(path)
                ));
            }
        }
        if local.iter().any(|node| script.covers(step, node)) {
            break;
        }
        earlier.insert(&member.id);
    }
    if problems.is_empty() { Ok(()) } else { Err(Code::Invalid.with(problems.join("\n"))) }
}

/// Whether it has a task whose settings no override has changed.
fn runs_as_listed(script: &Script, step: &Step) -> bool {
    let pointer = step.stage.settings_at.as_deref().unwrap_or_default();
    let settings = |node: Option<&Node>| step.member.settings(node).ok()?.pointer(pointer);
    let mut nodes = script.nodes.iter().filter(|node| script.covers(step, node));
    step.runs_once() || nodes.any(|node| settings(Some(node)) == settings(None))
}
