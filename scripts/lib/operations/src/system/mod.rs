//! Packages, services, users and the kernel's settings.

pub mod authorized_key;
pub mod packages;
pub mod reboot;
pub mod repository;
pub mod service;
pub mod sysctl;
pub mod user;
pub mod user_group;

use crate::prelude::*;

pub fn operations() -> Vec<Operation> {
    Vec::new()
}
