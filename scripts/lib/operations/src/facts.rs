//! What a script says about a node: lines that each have a key and, after a space, perhaps a value.

use garboard_sdk::prelude::*;

#[derive(Default)]
pub struct Facts(String);

impl Facts {
    /// The script runs as root, and must exit with 0 whatever it finds.
    pub fn command(node: &Node, label: &str, script: &str) -> Command {
        node.observe_sh(script).sudo().env("LC_ALL", "C").label(label)
    }

    pub fn of(command: Command) -> Result<Self> {
        command.text().map(Self)
    }

    pub fn printed(output: &Output) -> Result<Self> {
        output.text().map(Self)
    }

    /// Reads files too, in the same round trip.
    pub fn with_files<const N: usize>(
        command: Command,
        files: [&File; N],
    ) -> Result<(Self, [Option<Vec<u8>>; N])> {
        let running = command.capture().start();
        let contents = read_all(files.map(File::clone));
        let facts = Self(running.wait()?.text()?);
        Ok((facts, contents?.try_into().ok().context("the host read another number of files")?))
    }

    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| {
            let rest = line.strip_prefix(key)?;
            (rest.is_empty() || rest.starts_with(' ')).then(|| rest.trim())
        })
    }

    /// The first value; empty if there is none.
    pub fn get(&self, key: &str) -> &str {
        self.all(key).next().unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.all(key).next().is_some()
    }

    pub fn lists(&self, key: &str, value: &str) -> bool {
        self.all(key).any(|listed| listed == value)
    }

    /// By a line `unit NAME ACTIVE ENABLED`.
    pub fn is_active(&self, unit: &str) -> bool {
        self.get(&format!("unit {unit}")).split(' ').next() == Some("active")
    }

    /// Whether the unit is neither `disabled`, masked nor missing. A `static` one can't be enabled.
    pub fn is_enabled(&self, unit: &str) -> bool {
        let state = self.get(&format!("unit {unit}")).split(' ').nth(1);
        matches!(state, Some("enabled" | "static" | "alias" | "indirect" | "generated"))
    }
}
