//! Today's WIT holds all of each released one, unchanged.

use std::{collections::BTreeSet, path::Path};

use wit_bindgen_core::wit_parser::{Function, Handle, Resolve, Type, TypeDefKind, TypeId, TypeOwner};

use super::{Release, copy, files, write};
use crate::harness::{Project, ROOT};

/// A WIT package, with a line for each thing that a built module may rely on.
struct Contract {
    version: (u64, u64, u64),
    /// A host may offer more.
    offered: BTreeSet<String>,
    /// No built module can.
    demanded: BTreeSet<String>,
}

impl Contract {
    fn read(folder: &Path) -> Self {
        let mut resolve = Resolve::default();
        let package = resolve.push_dir(folder).unwrap().0;
        let (package, wit) = (&resolve.packages[package], Speller(&resolve));
        let (name, version) = (&package.name, package.name.version.as_ref().unwrap());
        let mut offered = BTreeSet::from([format!("package {}:{}", name.namespace, name.name)]);
        let mut demanded = BTreeSet::new();
        let world = &resolve.worlds[package.worlds["workflow"]];
        let bare = |key| resolve.name_world_key(key).split('@').next().unwrap().to_owned();
        offered.extend(world.imports.keys().map(|key| format!("import {}", bare(key))));
        demanded.extend(world.exports.keys().map(|key| format!("export {}", bare(key))));
        for (name, &id) in &package.interfaces {
            let interface = &resolve.interfaces[id];
            let types = interface.types.iter().map(|(item, &id)| (item, wit.definition(id)));
            let functions = interface.functions.iter().map(|(item, it)| (item, wit.signature(it)));
            let line = |(item, text)| format!("{name}.{item}: {text}");
            offered.extend(types.map(line));
            let is_exported = world.exports.keys().any(|key| bare(key).ends_with(&format!("/{name}")));
            (if is_exported { &mut demanded } else { &mut offered }).extend(functions.map(line));
        }
        Self { version: (version.major, version.minor, version.patch), offered, demanded }
    }

    /// What would keep a module that was built against `released` from running.
    fn breaks(&self, released: &Self) -> Vec<String> {
        let gone =
            released.offered.difference(&self.offered).chain(released.demanded.difference(&self.demanded));
        let mut breaks: Vec<_> = gone.map(|line| format!("changed or removed: {line}")).collect();
        breaks.extend(
            self.demanded.difference(&released.demanded).map(|line| format!("newly demanded: {line}")),
        );
        // An earlier host knows a module that it can't run by its version.
        let least_minor = released.version.1 + u64::from(!self.offered.is_subset(&released.offered));
        if self.version.0 != released.version.0
            || self.version < released.version
            || self.version.1 < least_minor
        {
            breaks.push(format!("the version must be {}.{least_minor} or a later minor", released.version.0));
        }
        breaks
    }
}

struct Speller<'a>(&'a Resolve);

impl Speller<'_> {
    fn signature(&self, function: &Function) -> String {
        let parameters = function.params.iter().map(|it| format!("{}: {}", it.name, self.name(&it.ty)));
        let keyword = if function.kind.is_async() { "async func" } else { "func" };
        format!("{keyword}({}) -> {}", list(parameters), self.optional(&function.result))
    }

    fn optional(&self, kind: &Option<Type>) -> String {
        kind.as_ref().map_or("_".into(), |kind| self.name(kind))
    }

    fn name(&self, kind: &Type) -> String {
        let Type::Id(id) = *kind else { return format!("{kind:?}").to_lowercase() };
        match (&self.0.types[id].name, self.0.types[id].owner) {
            (Some(name), TypeOwner::Interface(owner)) => {
                format!("{}.{name}", self.0.interfaces[owner].name.as_ref().unwrap())
            }
            _ => self.definition(id),
        }
    }

    fn definition(&self, id: TypeId) -> String {
        let kind = &self.0.types[id].kind;
        let parts = match kind {
            TypeDefKind::Resource => String::new(),
            TypeDefKind::Record(it) => {
                list(it.fields.iter().map(|it| format!("{}: {}", it.name, self.name(&it.ty))))
            }
            TypeDefKind::Variant(it) => {
                list(it.cases.iter().map(|it| format!("{}: {}", it.name, self.optional(&it.ty))))
            }
            TypeDefKind::Enum(it) => list(it.cases.iter().map(|it| it.name.clone())),
            TypeDefKind::Tuple(it) => list(it.types.iter().map(|it| self.name(it))),
            TypeDefKind::Result(it) => list([self.optional(&it.ok), self.optional(&it.err)]),
            TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => self.name(&Type::Id(*id)),
            TypeDefKind::Option(it) | TypeDefKind::List(it) | TypeDefKind::Type(it) => self.name(it),
            other => panic!("this check must learn to spell a {}", other.as_str()),
        };
        format!("{}<{parts}>", kind.as_str())
    }
}

fn list(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

#[test]
fn todays_wit_holds_each_released_one() {
    let today = Contract::read(&Path::new(ROOT).join("wit"));
    for release in Release::all() {
        assert_eq!(today.breaks(&Contract::read(&release.path("made/wit"))), [""; 0]);
    }
    let (major, minor, patch) = today.version;
    Project::new("").run(&["--version"]).says(&format!("garboard:workflow@{major}.{minor}.{patch})"));
}

/// What breaks if the first release's WIT gets this version, and `to` in the place of `from`.
fn breaks_of(version: &str, from: &str, to: &str) -> String {
    let (released, edited) = (Release { number: "1".into() }.path("made/wit"), tempfile::tempdir().unwrap());
    copy(&released, edited.path());
    let mut is_edited = false;
    for (name, text) in files(&released) {
        let text = String::from_utf8(text).unwrap();
        is_edited |= text.contains(from);
        write(&edited.path().join(name), text.replace(from, to).replace("@1.0.0;", &format!("@{version};")));
    }
    assert!(is_edited, "the WIT has no {from:?}");
    Contract::read(edited.path()).breaks(&Contract::read(&released)).join("\n")
}

#[test]
fn the_check_finds_each_kind_of_break() {
    for (from, to, expected) in [
        ("record metadata {", "record metadata { inode: u64,", "files.metadata"),
        ("{ observe, change }", "{ observe, change, both }", "types.intent"),
        ("{ observe, change }", "{ change, observe }", "types.intent"),
        ("variant value {", "variant value { stream-of(u32),", "types.value"),
        ("mode: func(bits: u32)", "mode: func(bits: u64)", "files.[method]file.mode"),
        ("start: func() -> job", "start: func() -> option<job>", "exec.[method]command.start"),
        ("list<borrow<command>>", "list<command>", "exec.run-all"),
        ("warn: func(text: string);", "", "report.warn"),
        ("import care;", "", "import garboard:workflow/care"),
        ("describe: func", "more: func(); describe: func", "newly demanded: module.more"),
        ("export module;", "export module; export more: func();", "newly demanded: export more"),
    ] {
        let breaks = breaks_of("1.1.0", from, to);
        assert!(breaks.contains(expected), "{to:?} gave {breaks:?}");
    }
    assert!(breaks_of("2.0.0", "import care;", "import care;").contains("the version must be 1.0"));
}

#[test]
fn the_check_passes_additions_under_a_new_minor_version() {
    for (from, to) in [
        ("warn: func", "shout: func(text: string); warn: func"),
        ("show-output: func", "nice: func(level: s8); show-output: func"),
        ("world workflow {", "interface more { resource thing; } world workflow { import more;"),
    ] {
        assert_eq!(breaks_of("1.1.0", from, to), "");
        assert_eq!(breaks_of("1.0.0", from, to), "the version must be 1.1 or a later minor");
    }
}
