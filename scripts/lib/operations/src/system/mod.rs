//! Packages, services, users and the kernel's settings.

pub mod authorized_key;
pub mod key_lines;
mod look;
pub mod packages;
pub mod reboot;
pub mod repository;
pub mod service;
pub mod sysctl;
pub mod user;
pub mod user_group;

use crate::prelude::*;

#[rustfmt::skip]
pub fn operations() -> Vec<Operation> {
    vec![
        Operation::on_node("packages", "Installs, holds or removes packages, by apt or dnf", packages::converge)
            .check(packages::check),
        Operation::on_node("repository", "Adds or removes a signed repository of apt or dnf", repository::converge)
            .check(repository::check),
        Operation::on_node("service", "Starts, stops, enables or masks a systemd unit", service::converge)
            .check(service::check),
        Operation::on_node("user", "Makes, changes or removes a user", user::converge)
            .check(user::check),
        Operation::on_node("user_group", "Makes or removes a group of users", user_group::converge)
            .check(user_group::check),
        Operation::on_node("authorized_key", "Lets SSH keys log in as a user", authorized_key::converge)
            .check(authorized_key::check),
        Operation::on_node("sysctl", "Sets the kernel's settings, now and after a reboot", sysctl::converge)
            .check(sysctl::check),
        Operation::on_node("reboot", "Reboots the node, and waits until it is back", reboot::run),
    ]
}
