//! What a workflow remembers. A plan's writes last only as long as the plan.

use garboard_calls::Store as Scope;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Code, Context, Result, Secret, Value, sys};

/// This workflow's own keys, kept between runs. A secret needs the environment's `state_key`.
pub fn durable() -> Store {
    Store(Scope::Durable)
}

/// This workflow's own keys, passed between the stages of one run. The operator can leave out the stage
/// that sets one, so read it by [`Store::need`] and its like.
pub fn this_run() -> Store {
    Store(Scope::ThisRun)
}

/// What this workflow offers to the others, kept between runs.
pub fn outputs() -> Store {
    Store(Scope::Outputs(None))
}

/// What the workflow with this id offers. It can only be read.
pub fn outputs_of(workflow: impl Into<String>) -> Store {
    Store(Scope::Outputs(Some(workflow.into())))
}

/// Keys, each with bytes or a secret.
#[derive(Debug, Clone)]
#[must_use = "this only names a store"]
pub struct Store(Scope);

impl Store {
    /// A key's value. A missing key is the error `NotFound`.
    pub fn need(&self, key: &str) -> Result<Value> {
        self.get(key)?.ok_or_else(|| self.missing(key))
    }

    /// Likewise for its text.
    pub fn need_text(&self, key: &str) -> Result<String> {
        self.get_text(key)?.ok_or_else(|| self.missing(key))
    }

    /// Likewise for its secret.
    pub fn need_secret(&self, key: &str) -> Result<Secret> {
        self.get_secret(key)?.ok_or_else(|| self.missing(key))
    }

    /// Likewise for what `set_json` stored.
    pub fn need_json<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get_json(key)?.ok_or_else(|| self.missing(key))
    }

    /// A key's value, for a stage that can do without it.
    pub fn get(&self, key: &str) -> Result<Option<Value>> {
        sys::get_key(&self.0, key)
    }

    /// A key's text.
    pub fn get_text(&self, key: &str) -> Result<Option<String>> {
        self.get_with(key, Value::into_text)
    }

    /// A key's secret.
    pub fn get_secret(&self, key: &str) -> Result<Option<Secret>> {
        self.get_with(key, Value::into_secret)
    }

    /// What `set_json` stored.
    pub fn get_json<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.get_with(key, |value| Ok(serde_json::from_slice(&value.into_bytes()?)?))
    }

    /// Sets a key.
    pub fn set(&self, key: &str, value: impl Into<Value>) -> Result<()> {
        sys::set_key(&self.0, key, Some(&value.into()))
    }

    /// Sets a key to JSON. A secret's handle in it is worthless after this run: store secrets by `set`.
    pub fn set_json(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.set(key, serde_json::to_string(value)?)
    }

    /// Deletes a key.
    pub fn delete(&self, key: &str) -> Result<()> {
        sys::set_key(&self.0, key, None)
    }

    /// Sets or deletes the key only if it holds `expected`, or is absent for `None`; returns whether it did.
    pub fn swap(&self, key: &str, expected: Option<&[u8]>, value: Option<Value>) -> Result<bool> {
        sys::swap_key(&self.0, key, expected, value.as_ref())
    }

    /// A key's value, made first if it is absent. Nodes that race all get the same one.
    pub fn get_or_make<V: Into<Value>>(&self, key: &str, make: impl FnOnce() -> Result<V>) -> Result<Value> {
        if let Some(value) = self.get(key)? {
            return Ok(value);
        }
        self.swap(key, None, Some(make()?.into()))?;
        self.get(key)?.with_context(|| format!("the state key `{key}` was deleted while it was made"))
    }

    /// The keys that start with `prefix`, sorted.
    pub fn keys(&self, prefix: &str) -> Result<Vec<String>> {
        sys::keys(&self.0, prefix)
    }

    fn missing(&self, key: &str) -> crate::Error {
        Code::NotFound.with(match self.0 {
            Scope::ThisRun => format!(
                "no stage of this run has set `{key}`; the one that does may have been left out by --only, \
                 --from, --skip, --nodes or `skip`"
            ),
            _ => format!("the state has no key `{key}`"),
        })
    }

    fn get_with<T>(&self, key: &str, convert: fn(Value) -> Result<T>) -> Result<Option<T>> {
        self.get(key)?.map(convert).transpose().with_context(|| format!("read the state key `{key}`"))
    }
}
