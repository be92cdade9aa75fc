//! `limits`, at the top level and on each workflow.

use garboard_effect::Limits;

use crate::Tree;
use crate::problems::Problems;

pub(crate) const KEYS: [&str; 5] = ["memory", "cpu", "output", "state", "handles"];

/// `below` gives what is not set.
pub(crate) fn read(tree: &Tree, below: Limits, problems: &mut Problems) -> Limits {
    problems.keys(tree, "`limits`", &KEYS);
    let mut size = |key| problems.parsed(tree.get(key)?, &format!("`{key}`"), "a size such as 64MiB", bytes);
    let (memory, output, state) = (size("memory"), size("output"), size("state"));
    let cpu = tree.get("cpu").and_then(|cpu| problems.timeout(cpu, "`cpu`"));
    let handles = tree.get("handles").and_then(|handles| {
        problems.parsed(handles, "`handles`", "a number from 1", |text| text.parse().ok().filter(|n| *n > 0))
    });
    Limits {
        memory_bytes: memory.unwrap_or(below.memory_bytes),
        cpu: cpu.unwrap_or(below.cpu),
        output_bytes: output.unwrap_or(below.output_bytes),
        state_bytes: state.unwrap_or(below.state_bytes),
        handles: handles.unwrap_or(below.handles),
    }
}

fn bytes(text: &str) -> Option<usize> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let scale: u32 = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kb" => 1_000,
        "m" | "mb" => 1_000_000,
        "g" | "gb" => 1_000_000_000,
        "ki" | "kib" => 1 << 10,
        "mi" | "mib" => 1 << 20,
        "gi" | "gib" => 1 << 30,
        _ => return None,
    };
    let bytes = number.parse::<f64>().ok()? * f64::from(scale);
    (1.0..1e15).contains(&bytes).then_some(bytes as usize)
}
