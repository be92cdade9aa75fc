//! `make demo`, with this build of the binary.

use garboard_demo::Options;

use crate::harness::{CACHE, GARBOARD};

#[test]
fn every_claim_of_the_demo_is_true() {
    let options = Options {
        garboard: GARBOARD.into(),
        modules: None,
        cache: Some(CACHE.into()),
        stop: Default::default(),
    };
    let mut story = Vec::new();
    if let Err(error) = garboard_demo::run(options, &mut story) {
        panic!("{}\n{error:#}", String::from_utf8_lossy(&story));
    }
}
