//! The demo: Garboard brings up a real control plane on three sshd nodes, and each claim is checked.

mod daemons;
mod lab;
mod observe;
mod scenes;

use std::{
    io::Write,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use anyhow::{Context, Result};

use crate::lab::Lab;

pub struct Options {
    pub garboard: PathBuf,
    /// A folder with the example modules as .wasm files. Without one, cargo builds them.
    pub modules: Option<PathBuf>,
    /// Where Garboard keeps compiled modules. Without one, they go with the demo's other files.
    pub cache: Option<PathBuf>,
    /// Once set, the demo cleans up and fails.
    pub stop: Arc<AtomicBool>,
}

/// Tells the story on `out`. It fails at the first false claim, and leaves nothing behind either way.
pub fn run(options: Options, out: &mut dyn Write) -> Result<()> {
    let mut lab = Lab::start(options, out)?;
    for (number, (title, scene)) in (1..).zip(scenes::ALL) {
        lab.say(format!("\n== {number}. {title} =="))?;
        scene(&mut lab).with_context(|| format!("scene {number}, \"{title}\""))?;
    }
    lab.finish()
}
