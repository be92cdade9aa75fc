//! Packages, services, users and the kernel's settings.

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
