//! Objects and charts in a cluster.

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
