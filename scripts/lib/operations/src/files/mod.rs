//! Files, folders and archives on a node.

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
