//! Calling another module's operation, and answering such a call.

use garboard_effect::Code;
use wasmtime::Result;

use super::{Answer, answer, wit::operations as wit};
use crate::guest::Guest;

impl wit::Host for Guest {
    async fn call(&mut self, name: String, input: String) -> Answer<String> {
        let host = self.host()?;
        answer(match &self.caller {
            Some(caller) => caller.call(&name, &input, host, self.limits, &mut self.waiver).await,
            None => Err(Code::Denied.with("operations can be called only in an environment")),
        })
    }

    async fn answer(&mut self, output: String) -> Result<()> {
        self.answer = Some(output);
        Ok(())
    }
}
