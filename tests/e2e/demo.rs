//! `make demo`, with this build of the binary.

use std::path::Path;

use garboard_demo::Options;

#[test]
fn every_claim_of_the_demo_is_true() {
    let options = Options {
        garboard: env!("CARGO_BIN_EXE_garboard").into(),
        modules: None,
        cache: Some(Path::new(env!("CARGO_TARGET_TMPDIR")).join("garboard-cache")),
        stop: Default::default(),
    };
    let mut story = Vec::new();
    if let Err(error) = garboard_demo::run(options, &mut story) {
        panic!("{}\n{error:#}", String::from_utf8_lossy(&story));
    }
}
