//! The action `stop`. The API servers go first, since they are slow to end without etcd.

use garboard_sdk::prelude::*;

use crate::{FOLDER, Settings, api_server, credentials, etcd};

pub fn api_server(node: &Node, _: &Settings) -> Result<()> {
    api_server::daemon(node).stop()
}

pub fn wipe(node: &Node, _: &Settings) -> Result<()> {
    etcd::daemon(node).stop()?;
    node.file(FOLDER).remove_all()?;
    Ok(())
}

pub fn forget(_: &Settings) -> Result<()> {
    if run::chosen().is_none() {
        etcd::forget()?;
        credentials::forget()?;
    }
    Ok(())
}
