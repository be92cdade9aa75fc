//! The limit on open files. Each node takes several, and macOS starts programs with 256.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Programs that we start inherit the limit, and some close every descriptor up to it, so the hard
/// limit, which may be a billion, is too much. macOS may refuse all but the last.
const WANTED: [u64; 2] = [65_536, 10_240];

/// If it can't be raised, a small run still works.
pub fn raise_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    for wanted in WANTED.map(|wanted| maximum.map_or(wanted, |most| wanted.min(most))) {
        if wanted <= current || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}
