//! Sources. The bundled workflows' tests cover installs, and the cluster bed has the real apt.

use garboard_sdk::{
    apt::{self, Key},
    prelude::*,
    testing::{Bed, Reply},
};

use crate::each;

const SOURCE: &str = "/etc/apt/sources.list.d/garboard-site.sources";

fn bed(listed: Reply) -> Bed {
    let mut bed = bed!(each("a", |node| {
        apt::on(node).add_source(&apt::source("site", "file:///srv/apt/", "/"), &Key::File("key".into()))
    }));
    bed.world.operator.write("key", "\u{feff}note\r\n-----BEGIN PGP PUBLIC KEY BLOCK-----\r\n");
    bed.on(["apt-get", "indextargets"], move |_| listed.clone());
    bed
}

#[test]
fn a_source_gets_a_keyring_that_apt_can_read() {
    let mut bed =
        bed(Reply::out(format!("file:/srv/apt/ {SOURCE}:1\nfile:/srv/apt/old/ /etc/apt/sources.list:1")));
    bed.sweep("apply");
    let node = bed.node("wk-1");
    assert!(
        node.text(SOURCE).unwrap().ends_with("Suites: /\nSigned-By: /etc/apt/keyrings/garboard-site.asc\n")
    );
    assert_eq!(
        node.text("/etc/apt/keyrings/garboard-site.asc").unwrap(),
        "-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
    );
}

#[test]
fn our_source_gives_way_to_another_that_lists_the_repository() {
    let conflict = "E: Conflicting values set for option Signed-By regarding source file:/srv/apt/ /: a != b";
    for listed in [Reply::out("file:/srv/apt/ /etc/apt/sources.list:1"), Reply::fail(100, conflict)] {
        let mut bed = bed(listed);
        bed.node("wk-1").write(SOURCE, "ours");
        assert_eq!(bed.apply().ok().changed(), [format!("wk-1: remove {SOURCE}")]);
    }
}
