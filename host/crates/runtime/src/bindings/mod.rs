//! The WIT, translated to calls on a [`garboard_effect::Host`]. One file for each interface.
//!
//! A function's outer error is a trap, which ends the guest. Its inner error is the guest's to handle.

/// A resource's methods that only fill in one of its fields. In each row, `=>` is followed by the
/// method of `Guest` that does so: `set`, `replace` or `append`.
macro_rules! setters {
    (
        $resource:ty;
        $($name:ident($($argument:ident: $kind:ty),*) => $how:ident($($field:ident).+, $value:expr);)*
    ) => {
        $(async fn $name(&mut self, this: Handle<$resource> $(, $argument: $kind)*) -> Result<()> {
            self.$how(&this, |resource| &mut resource $(.$field)+, $value)
        })*
    };
}

mod care;
mod exec;
mod files;
mod http;
mod inventory;
mod kubectl;
mod operations;
mod process;
mod report;
mod reveal;
mod secrets;
mod state;
mod types;

use garboard_effect as effect;
use generated::garboard::workflow as wit;
pub(crate) use generated::{Workflow, WorkflowPre, garboard::workflow::types::Error as WitError};

use crate::{held::Held, jobs::Job};

pub type Command = Held<effect::Command>;
pub type CommandJob = Job<effect::Output>;
pub type Connection = Held<effect::Connection>;
pub type Exchange = Job<effect::Response>;
pub type File = Held<effect::File>;
pub type Manifests = Held<effect::Manifests>;
pub type Objects = Held<effect::Objects>;
pub type Pod = Held<effect::Pod>;
pub type Request = Held<effect::Request>;
pub type Store = Held<effect::Store>;
pub type Wait = Held<effect::Wait>;

mod generated {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        world: "workflow",
        imports: { default: async | trappable },
        exports: { default: async },
        with: {
            "garboard:workflow/exec.command": crate::bindings::Command,
            "garboard:workflow/exec.job": crate::bindings::CommandJob,
            "garboard:workflow/files.file": crate::bindings::File,
            "garboard:workflow/http.exchange": crate::bindings::Exchange,
            "garboard:workflow/http.request": crate::bindings::Request,
            "garboard:workflow/kubectl.connection": crate::bindings::Connection,
            "garboard:workflow/kubectl.manifests": crate::bindings::Manifests,
            "garboard:workflow/kubectl.objects": crate::bindings::Objects,
            "garboard:workflow/kubectl.pod": crate::bindings::Pod,
            "garboard:workflow/report.wait": crate::bindings::Wait,
            "garboard:workflow/state.store": crate::bindings::Store,
        },
    });
}

type Answer<T> = wasmtime::Result<Result<T, WitError>>;

fn answer<T>(result: effect::Result<T>) -> Answer<T> {
    Ok(result.map_err(Into::into))
}

/// The answers to several requests.
fn answers<T: Into<U>, U>(results: Vec<effect::Result<T>>) -> Vec<Result<U, WitError>> {
    results.into_iter().map(|result| Ok(result?.into())).collect()
}
