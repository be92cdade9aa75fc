//! Programs on the operator's machine.

use garboard_effect::{Command, File, Place};
use wasmtime::Result;

use super::wit::{process as wit, types::Intent};
use crate::{
    guest::{Guest, Handle},
    held::Held,
};

impl wit::Host for Guest {
    async fn program(&mut self, argv: Vec<String>, intent: Intent) -> Result<Handle<Command>> {
        self.open_command(Place::Operator, argv, intent)
    }

    async fn with_kubeconfig(&mut self, command: Handle<Command>) -> Result<()> {
        self.edit(&command, |command| command.with_kubeconfig = true)
    }

    async fn with_ssh_options(
        &mut self,
        command: Handle<Command>,
        node: String,
        variable: String,
    ) -> Result<()> {
        self.append(&command, |command| &mut command.ssh_options, (variable, node))
    }

    async fn pass_through(&mut self, file: Handle<File>, program: Handle<Command>) -> Result<()> {
        let Held { value, charge } = self.copy(&program)?;
        self.absorb(&file, charge)?;
        self.edit(&file, |file| file.filter = Some(Box::new(value)))
    }
}
