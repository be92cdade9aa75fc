//! The nodes that a workflow is for.

use super::{Answer, answer, wit::inventory as wit};
use crate::guest::Guest;

impl wit::Host for Guest {
    async fn nodes(&mut self, selector: String) -> Answer<Vec<String>> {
        answer(match self.host()?.nodes(&selector) {
            Ok(nodes) => Ok(nodes.iter().map(serde_json::to_string).collect::<Result<_, _>>()?),
            Err(error) => Err(error),
        })
    }
}
