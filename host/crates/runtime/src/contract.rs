//! Whether a file is a module that this host can run, and if not, what its user should do.

use garboard_effect::{Code, Description, MODULE_FORMAT, OrCode, Result, WIT_VERSION};
use serde::{Deserialize, de::DeserializeOwned};
use wasmtime::component::Component;

const PACKAGE: &str = "garboard:workflow/";
const MAX_DESCRIPTION_MIB: usize = 1;

pub(crate) fn check_header(bytes: &[u8]) -> Result<()> {
    let why = match bytes {
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
            "it is a core WebAssembly module, not a component: build it for wasm32-wasip2, or wrap it \
             with `wasm-tools component new`"
        }
        _ => "it is not WebAssembly: give the path of the compiled .wasm file, or fetch it again",
    };
    Err(Code::Invalid.with(why))
}

/// Checks the WIT version, and returns the names of the Garboard interfaces that it imports.
pub(crate) fn interfaces(component: &Component) -> Result<Vec<String>> {
    let (engine, shape) = (component.engine(), component.component_type());
    let exports = known(shape.exports(engine).map(|(name, _)| name))?;
    let mut imports = known(shape.imports(engine).map(|(name, _)| name))?;
    if !exports.iter().any(|name| name == "module") {
        return Err(Code::Invalid.with(format!(
            "it is not a Garboard module, as it doesn't export {PACKAGE}module@{WIT_VERSION}: build it with \
             a Garboard SDK, or against the `workflow` world"
        )));
    }
    imports.retain(|name| name != "types");
    imports.sort();
    Ok(imports)
}

fn known<'a>(names: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
    let ours = names.filter_map(|name| name.strip_prefix(PACKAGE));
    ours.map(|name| match name.split_once('@').unwrap_or((name, "with no version")) {
        (interface, version) if is_supported(version, WIT_VERSION) => Ok(interface.to_owned()),
        (_, version) => Err(Code::Invalid.with(format!(
            "it was built for the WIT garboard:workflow {version}, and this host has {WIT_VERSION}: upgrade \
             Garboard, or rebuild the module against {WIT_VERSION}"
        ))),
    })
    .collect()
}

/// A host runs modules of its own major version that are no newer than itself.
fn is_supported(module: &str, host: &str) -> bool {
    let numbers = |version: &str| version.split('.').map(str::parse).collect::<Result<Vec<u64>, _>>();
    matches!((numbers(module), numbers(host)), (Ok(module), Ok(host)) if module.first() == host.first() && module <= host)
}

/// Reads a document from a guest. The format comes first, as a newer one may have other fields.
pub(crate) fn document<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }

    let attempt = format!("its {what} is not valid, which the module's author must fix");
    let Versioned { format } = serde_json::from_str(text).or_code(Code::Invalid, &attempt)?;
    if format != u64::from(MODULE_FORMAT) {
        return Err(Code::Invalid.with(format!(
            "its {what} has format {format}, and this host reads format {MODULE_FORMAT}: upgrade Garboard, or \
             rebuild the module with the SDK of this version"
        )));
    }
    serde_json::from_str(text).or_code(Code::Invalid, &attempt)
}

pub(crate) fn description(text: &str) -> Result<Description> {
    let refuse = |why: String| {
        Err(Code::Invalid
            .with(format!("its description is not valid, which the module's author must fix: {why}")))
    };
    if text.len() > MAX_DESCRIPTION_MIB << 20 {
        return refuse(format!("it is larger than {MAX_DESCRIPTION_MIB} MiB"));
    }
    let description: Description = document(text, "description")?;
    let mut actions: Vec<&str> = description.actions.iter().map(|action| action.name.as_str()).collect();
    let named_actions = actions.iter().copied().filter(|name| *name != "*");
    let mut operations: Vec<&str> = description.operations.iter().map(|offer| offer.name.as_str()).collect();
    let names = named_actions.chain(operations.iter().copied()).chain([description.name.as_str()]);
    if let Some(name) = names.into_iter().find(|name| !is_name(name)) {
        return refuse(format!("{name:?} is not a name of 1 to 63 letters, digits, `-`, `_` and `.`"));
    }
    for (kind, names) in [("action", &mut actions), ("operation", &mut operations)] {
        names.sort_unstable();
        if let Some([name, _]) = names.array_windows().find(|[one, next]| one == next) {
            return refuse(format!("it offers the {kind} `{name}` twice"));
        }
    }
    Ok(description)
}

fn is_name(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

#[cfg(test)]
mod tests {
    use super::is_supported;

    #[test]
    fn a_host_runs_older_modules_of_its_major_version() {
        for version in ["1.0.0", "1.2.0", "1.9.7", "1.10.0"] {
            assert!(is_supported(version, "1.10.0"), "{version}");
        }
        for version in ["0.9.0", "1.10.1", "1.11.0", "2.0.0", "1.0.0-rc1", ""] {
            assert!(!is_supported(version, "1.10.0"), "{version}");
        }
    }
}
