//! The scripts that wipe, save and restore a node, run by /bin/sh on a scratch root.

mod network;
mod restore;
mod root;
mod wipe;
