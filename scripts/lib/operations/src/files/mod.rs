//! Files, folders and archives on a node.

pub mod block;
pub mod download;
pub mod file;
pub mod folder;
pub mod line;
pub mod link;
pub mod unpack;

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
