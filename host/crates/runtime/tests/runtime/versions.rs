//! A host whose WIT has grown links and calls a module that was built before it did. The bindings
//! are made as the runtime's own are, from a small WIT of a later minor version.

use wasmtime::{
    Engine, Store,
    component::{Component, HasSelf, Linker, Resource},
};

use crate::loading::{DESCRIPTION, tiny};

wasmtime::component::bindgen!({
    inline: "
        package garboard:workflow@1.1.0;
        interface exec {
            resource command { sudo: func(); added-setter: func(); }
            added-function: func();
        }
        interface added-interface { call: func(); }
        interface module {
            record error { code: string, message: string, details: option<string> }
            describe: func() -> string;
            stages: func(request: string) -> result<string, error>;
            run: func(request: string) -> result<_, error>;
        }
        world later { import exec; import added-interface; export module; }
    ",
});

use garboard::workflow::{added_interface, exec};

struct Host;

impl exec::HostCommand for Host {
    fn sudo(&mut self, _: Resource<exec::Command>) {}

    fn added_setter(&mut self, _: Resource<exec::Command>) {}

    fn drop(&mut self, _: Resource<exec::Command>) -> wasmtime::Result<()> {
        Ok(())
    }
}

impl exec::Host for Host {
    fn added_function(&mut self) {}
}

impl added_interface::Host for Host {
    fn call(&mut self) {}
}

/// What a module says of itself, given the versions of its import and of its export.
fn describe(import: &str, export: &str) -> wasmtime::Result<String> {
    let import = format!(
        r#"(import "garboard:workflow/exec@{import}" (instance
            (export "command" (type $command (sub resource)))
            (export "[method]command.sudo" (func (param "self" (borrow $command))))))"#
    );
    let engine = Engine::default();
    let component = Component::from_binary(&engine, &tiny(DESCRIPTION, export, &import, ""))?;
    let (mut linker, mut store) = (Linker::new(&engine), Store::new(&engine, Host));
    Later::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
    let instance = LaterPre::new(linker.instantiate_pre(&component)?)?.instantiate(&mut store)?;
    instance.garboard_workflow_module().call_describe(&mut store)
}

#[test]
fn a_later_minor_version_runs_an_earlier_module_but_not_another_major() {
    assert_eq!(describe("1.0.0", "1.0.0").unwrap(), DESCRIPTION);
    for (import, export, missing) in [("2.0.0", "1.0.0", "exec@2.0.0"), ("1.0.0", "2.0.0", "module@1.1.0")] {
        let error = format!("{:#}", describe(import, export).unwrap_err());
        assert!(error.contains(missing), "{error}");
    }
}
