//! Typed wrappers for a module's operations, and their reference, made from its schemas.
//!
//! A schema is a stranger's input. Only plain names become code, and all other text stays inside comments.

mod c;
mod go;
mod model;
mod python;
mod reference;
mod rust;
mod schema;
mod text;
mod typescript;

use garboard_effect::{Code, Operation, Result};

use self::model::Module;

/// Each SDK has its wrappers, as `ops`.
const BUNDLED: &str = "builtin:steps";

type Writer = fn(&Module) -> String;

const WRITERS: [(&str, Writer); 6] = [
    ("rust", rust::write),
    ("python", python::write),
    ("typescript", typescript::write),
    ("go", go::write),
    ("c", c::write),
    ("markdown", reference::write),
];

/// What [`wrappers`] can write.
pub fn wrapper_languages() -> [&'static str; 6] {
    WRITERS.map(|(name, _)| name)
}

/// One source file. `owner` is what stands before the `/` in a call: `builtin:MODULE`, or a workflow's id.
pub fn wrappers(language: &str, owner: &str, operations: &[Operation]) -> Result<String> {
    let refuse = |why: String| Err(Code::Invalid.with(why));
    let Some((_, write)) = WRITERS.iter().find(|(name, _)| name.eq_ignore_ascii_case(language)) else {
        return refuse(format!("there are wrappers only for {}", wrapper_languages().join(", ")));
    };
    if !text::is_plain(owner.strip_prefix("builtin:").unwrap_or(owner)) {
        return refuse(format!("{owner:?} is not a workflow's id, of letters, digits, `-`, `_` and `.`"));
    }
    let module = schema::read(owner, operations)?;
    if module.operations.is_empty() {
        return refuse(format!("{owner} offers no operations whose arguments have plain names"));
    }
    Ok(write(&module))
}
