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

    async fn check(&mut self, secret: Secret) -> Answer<()> {
        answer(self.host()?.check(&secret.into()).await)
    }

    async fn join(&mut self, parts: Vec<Value>) -> Answer<Value> {
        let join = SecretOp::Join(parts.into_iter().map(Into::into).collect());
        answer(self.host()?.derive(join).await.map(Into::into))
    }

    async fn fill(&mut self, document: String) -> Answer<Value> {
        let (host, document) = (self.host()?, self.parse(&document, "document"));
        answer(async { Ok(host.derive(SecretOp::Fill(document?)).await?.into()) }.await)
    }

    async fn transform(&mut self, input: Value, how: String) -> Answer<Value> {
        answer(self.host()?.derive(SecretOp::Transform { input: input.into(), how }).await.map(Into::into))
    }

    async fn merge(&mut self, document: Value, patch: String) -> Answer<Value> {
        let (host, document, patch) = (self.host()?, document.into(), self.parse(&patch, "patch"));
        answer(async { Ok(host.derive(SecretOp::Merge { document, patch: patch? }).await?.into()) }.await)
    }

    async fn equal(&mut self, a: Secret, b: Secret) -> Answer<bool> {
        answer(self.host()?.equal(&a.into(), &b.into()).await)
    }
}
