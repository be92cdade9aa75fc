//! Objects and charts in a cluster.

pub mod apply;
pub mod drain;
pub mod helm;
pub mod kustomize;
pub mod objects;
pub mod wait;

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
