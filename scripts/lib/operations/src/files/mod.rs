//! Files, folders and archives on a node.

pub mod block;
pub mod download;
pub mod file;
pub mod folder;
pub mod line;
pub mod link;
pub mod unpack;

mod attributes;
mod destination;
mod edit;
mod fetch;
mod lines;
mod paths;
mod staging;

use crate::{prelude::*, refusal::require_key as require};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::on_node("file", "Sets a file's content, mode and owner", file::converge)
            .check(file::check),
        Operation::on_node("folder", "Makes a folder, or copies a local one", folder::converge)
            .check(folder::check),
        Operation::on_node("link", "Makes a symlink", link::converge).check(link::check),
        Operation::on_node("line", "Sets or removes one line of a file", line::converge).check(line::check),
        Operation::on_node("block", "Keeps lines between two markers in a file", block::converge)
            .check(block::check),
        Operation::on_node("download", "Fetches a file with a known digest", download::converge)
            .check(download::check),
        Operation::on_node("unpack", "Unpacks a tar or zip archive", unpack::converge).check(unpack::check),
    ]
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}
