//! What a workflow remembers.

use garboard_effect::Store;
use wasmtime::Result;

use super::{
    Answer, answer,
    wit::{state as wit, types::Value},
};
use crate::{
    guest::{Guest, Handle},
    held::Weight,
};

type This = Handle<Store>;

impl wit::Host for Guest {}

impl wit::HostStore for Guest {
    async fn durable(&mut self) -> Result<This> {
        self.open(0, Store::Durable)
    }

    async fn this_run(&mut self) -> Result<This> {
        self.open(0, Store::ThisRun)
    }

    async fn outputs(&mut self, workflow: Option<String>) -> Result<This> {
        self.open(workflow.weight(), Store::Outputs(workflow))
    }

    async fn get(&mut self, this: This, key: String) -> Answer<Option<Value>> {
        let (host, store) = self.ask(&this)?;
        answer(host.state_get(store, &key).await.map(|found| found.map(Into::into)))
    }

    async fn set(&mut self, this: This, key: String, value: Option<Value>) -> Answer<()> {
        let (host, store) = self.ask(&this)?;
        answer(host.state_set(store, &key, value.map(Into::into)).await)
    }

    async fn swap(
        &mut self,
        this: This,
        key: String,
        old: Option<Vec<u8>>,
        new: Option<Value>,
    ) -> Answer<bool> {
        let (host, store) = self.ask(&this)?;
        answer(host.state_swap(store, &key, old, new.map(Into::into)).await)
    }

    async fn keys(&mut self, this: This, prefix: String) -> Answer<Vec<String>> {
        let (host, store) = self.ask(&this)?;
        answer(host.state_keys(store, &prefix).await)
    }

    async fn drop(&mut self, this: This) -> Result<()> {
        self.close(this)
    }
}
