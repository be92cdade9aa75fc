//! What a module offers to steps and to other modules.

use garboard_effect::Operation;

use crate::view::{Page, Tone, text::clean};

pub fn write(page: &mut Page, operation: &Operation) {
    let place = if operation.needs_node { "" } else { " (needs no node)" };
    page.led(
        2,
        (Tone::Info, &clean(&format!("{}{place}  ", operation.name))),
        Tone::Plain,
        &clean(&operation.summary),
    );
    for (lead, schema) in [("takes: ", &operation.arguments), ("gives: ", &operation.result)] {
        let keys: Vec<_> =
            schema["properties"].as_object().into_iter().flatten().map(|(key, _)| &**key).collect();
        if !keys.is_empty() && keys != ["changed"] {
            page.led(4, (Tone::Faint, lead), Tone::Faint, &clean(&keys.join(", ")));
        }
    }
}
