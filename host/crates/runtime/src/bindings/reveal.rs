//! Reading a secret.

use super::{
    Answer, answer,
    wit::{reveal as wit, types::Secret},
};
use crate::guest::Guest;

impl wit::Host for Guest {
    async fn text(&mut self, secret: Secret) -> Answer<Vec<u8>> {
        answer(self.host()?.reveal(&secret.into()).await)
    }
}
