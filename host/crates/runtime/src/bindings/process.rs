//! Programs on the operator's machine.

use garboard_effect::{Command, Place};
use wasmtime::Result;

use super::wit::{process as wit, types::Intent};
use crate::guest::{Guest, Handle};

impl wit::Host for Guest {
    async fn program(&mut self, argv: Vec<String>, intent: Intent) -> Result<Handle<Command>> {
        self.open_command(Place::Operator, argv, intent)
    }

    async fn with_kubeconfig(&mut self, command: Handle<Command>) -> Result<()> {
        self.edit(&command, |command| command.with_kubeconfig = true)
    }
}
