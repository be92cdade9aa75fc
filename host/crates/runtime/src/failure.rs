//! What the operator reads when a guest is ended.

use std::time::Duration;

use garboard_effect::{Code, Error, Limits};
use wasmtime::{Trap, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

fn passed(what: String, key: &str) -> Error {
    Code::Limit.with(format!(
        "the module {what}; if that is as it should be, raise `{key}` in the workflow's `limits:`"
    ))
}

/// `verb` comes between "the module" and "more than".
pub(crate) fn too_much_memory(verb: &str, limits: &Limits) -> Error {
    passed(format!("{verb} more than {} of memory", size(limits.memory_bytes)), "memory")
}

pub(crate) fn too_much_output(verb: &str, limits: &Limits) -> Error {
    passed(format!("{verb} more than {} at once", size(limits.output_bytes)), "output")
}

pub(crate) fn too_much_cpu(limit: Duration) -> Error {
    let limit = humantime::format_duration(limit);
    passed(format!("used more than {limit} of CPU time, and may be in an endless loop"), "cpu")
}

pub(crate) fn too_many_handles(limits: &Limits) -> Error {
    passed(format!("has more than {} handles open", limits.handles), "handles")
}

fn size(bytes: usize) -> String {
    let unit =
        [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(bits, _)| bytes.trailing_zeros() >= *bits);
    unit.map_or(format!("{bytes} bytes"), |(bits, name)| format!("{} {name}", bytes >> bits))
}

/// `stderr` is the end of what the guest wrote there, where its language puts a panic or exception.
pub(crate) fn explain(trap: &wasmtime::Error, limits: &Limits, stderr: &str) -> Error {
    if let Some(ours) = trap.downcast_ref::<Error>() {
        return ours.clone();
    }
    // Wasmtime has no public types for its own two bounds.
    let cause = trap.root_cause().to_string();
    if cause.contains("fuel allocated for hostcalls") {
        return too_much_memory("passes the host, in one call,", limits);
    }
    if matches!(trap.downcast_ref(), Some(ResourceTableError::Full))
        || cause.contains("handle limit exceeded")
    {
        return too_many_handles(limits);
    }

    let mut error = match (trap.downcast_ref(), trap.downcast_ref()) {
        (Some(Trap::StackOverflow), _) => Code::Limit
            .with("the module overflowed its stack, whose size is fixed; look for endless recursion"),
        (Some(Trap::UnreachableCodeReached), _) if !stderr.is_empty() => {
            Code::Failed.with("the module crashed")
        }
        (_, Some(I32Exit(_))) => {
            Code::Failed.with("the module called `exit`, where it should return a result")
        }
        _ => Code::Failed.with(format!("the module crashed ({cause})")),
    };
    if !stderr.is_empty() {
        error.message = format!("{}:\n{stderr}", error.message);
    }
    error
}
