//! Work on secrets without reading them.

use garboard_effect::{Code, SecretOp};

use super::{
    Answer, answer,
    wit::{
        secrets as wit,
        types::{Secret, Value},
    },
};
use crate::guest::Guest;

impl wit::Host for Guest {
    async fn generate(&mut self, bytes: u32, encoding: String) -> Answer<Secret> {
        let made = self.host()?.derive(SecretOp::Generate { bytes, encoding }).await;
        answer(made.and_then(|value| match value.into() {
            Value::Secret(secret) => Ok(secret),
            Value::Plain(_) => Err(Code::Failed.with("the host generated text that is not a secret")),
        }))
    }

    async fn join(&mut self, parts: Vec<Value>) -> Answer<Value> {
        let join = SecretOp::Join(parts.into_iter().map(Into::into).collect());
        answer(self.host()?.derive(join).await.map(Into::into))
    }

    async fn transform(&mut self, input: Value, how: String) -> Answer<Value> {
        answer(self.host()?.derive(SecretOp::Transform { input: input.into(), how }).await.map(Into::into))
    }

    async fn equal(&mut self, a: Secret, b: Secret) -> Answer<bool> {
        answer(self.host()?.equal(&a.into(), &b.into()).await)
    }
}
