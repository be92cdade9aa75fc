//! Consent to destroy, and a place among the disrupted nodes.

use super::{Answer, answer, wit::care as wit};
use crate::guest::Guest;

impl wit::Host for Guest {
    async fn destroy(&mut self, what: String) -> Answer<()> {
        answer(self.host()?.destroy(&what).await)
    }

    async fn disrupt(&mut self, node: String) -> Answer<()> {
        answer(self.host()?.disrupt(&node).await)
    }
}
