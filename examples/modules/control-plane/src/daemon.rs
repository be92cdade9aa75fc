//! A program that runs in the background, with a file of flags, a pid file and a log.

use garboard_sdk::prelude::*;

use crate::{FOLDER, Settings, file};

const SCRIPT: &str = include_str!("daemon.sh");
/// It reads the script from its input, so it works whatever has become of the copy on the node.
const SHELL: [&str; 2] = ["sh", "-s"];

pub struct Daemon<'a> {
    pub node: &'a Node,
    pub name: &'static str,
}

impl Daemon<'_> {
    /// Writes its flags and other files, and starts it if they changed or it isn't running.
    pub fn converge(&self, settings: &Settings, flags: &[String], files: Vec<(&str, Value)>) -> Result<()> {
        let flags_name = format!("{}.flags", self.name);
        let flags: String = flags.iter().map(|flag| format!("--{flag}\n")).collect();
        let files = files.into_iter().chain([(flags_name.as_str(), flags.into())]);
        let files = files.map(|(name, content)| (file(self.node, name).owes(self.name), content));
        // With the script on the node, a restart is one line in a plan, and a person can repeat it.
        write_all(files.chain([(file(self.node, "daemon.sh"), SCRIPT.into())]))?;

        if self.node.is_owed(self.name)? || !self.is_running()? {
            let script = format!("{FOLDER}/daemon.sh");
            let restart = self.node.change(["sh", &script, "restart", FOLDER, self.name, &settings.programs]);
            restart.label(format!("restart {}", self.name)).settles(self.name).run()?;
        }
        Ok(())
    }

    pub fn stop(&self) -> Result<()> {
        if self.is_running()? {
            self.command(self.node.change(SHELL), "stop").run()?;
        }
        Ok(())
    }

    /// Waits for status 200. A timeout brings the end of the log.
    pub fn wait_for(&self, settings: &Settings, request: http::Request) -> Result<()> {
        let request = request.via(self.node).timeout(secs(5));
        let patience = settings.patience.map_or(mins(3), Into::into);
        let result = Wait::new(self.name, patience)
            .every(millis(250))
            .until(|| request.clone().probe(|status| status == 200));
        match result {
            Err(error) if error.code == Code::Timeout => {
                let log = self
                    .node
                    .observe(["tail", "-n", "20", &format!("{FOLDER}/{}.log", self.name)])
                    .output()?;
                Err(error.with_details(json!({ "output": log.stdout_text()? })))
            }
            result => result,
        }
    }

    fn is_running(&self) -> Result<bool> {
        self.command(self.node.observe(SHELL), "status").succeeds()
    }

    fn command(&self, shell: Command, verb: &str) -> Command {
        shell.stdin(SCRIPT).args([verb, FOLDER, self.name]).label(format!("{verb} {}", self.name))
    }
}
