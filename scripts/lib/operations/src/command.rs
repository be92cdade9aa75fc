//! `run` and `read`: shell that an operator wrote.

use std::collections::BTreeMap;

use garboard_sdk::script;

use crate::{prelude::*, template::results};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::on_node("run", "Runs shell that changes something", run).check(check),
        Operation::on_node("read", "Runs shell that only looks, also in a plan", read).check(check),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "script"))]
pub struct Shell {
    /// POSIX shell, which stops at its first failing command.
    pub script: String,
    /// Variables: text or secrets.
    #[serde(default)]
    pub env: BTreeMap<String, Value>,
    /// Ends the command after this long [none].
    pub timeout: Option<TimeSpan>,
    /// The exit statuses that count as success [0].
    pub status: Option<OneOrMany<u16>>,
    /// Shows all of the output as it comes.
    #[serde(default)]
    pub show_output: bool,
    /// Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    #[serde(default)]
    pub capture: bool,
    /// Keeps stdout as a secret, without the white space at its ends.
    #[serde(default)]
    pub secret_output: bool,
}

/// In a plan, all but `changed` of a `run` are known after apply.
#[derive(Serialize, JsonSchema)]
pub struct Ended {
    /// True for `run`, and false for `read`.
    pub changed: bool,
    /// The exit status.
    #[schemars(with = "i32")]
    pub status: Json,
    /// The exit status, by Ansible's name.
    #[schemars(with = "i32")]
    pub rc: Json,
    /// Without its last newline.
    #[schemars(with = "Value")]
    pub stdout: Json,
    /// Empty for a secret.
    #[schemars(with = "Vec<String>")]
    pub stdout_lines: Json,
    /// Its last 16 KiB.
    #[schemars(with = "String")]
    pub stderr: Json,
}

fn check(shell: &Shell) -> Result<()> {
    shell.check_as("script")
}

/// Whether a shell, and a template, take this as a variable's name.
pub fn is_variable(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

pub fn run(call: &Call, shell: &Shell) -> Result<Ended> {
    let command = script::change(call.node()?, &shell.script).sudo_if(call.sudo);
    let command = call.notify.iter().fold(command, Command::owes);
    // The node clears it as the command succeeds, so a kill can't make the handler run twice.
    let settled = call.handles.iter().filter(|_| shell.status.as_ref().is_none_or(|all| all.contains(&0)));
    let command = settled.fold(command, Command::settles);
    shell.finish(if shell.capture { command.capture() } else { command }, true)
}

pub fn read(call: &Call, shell: &Shell) -> Result<Ended> {
    shell.finish(call.observe(["sh", "-c", "-e", &shell.script])?.capture(), false)
}

impl Shell {
    /// Refuses what makes no sense. `key` is where the script stands.
    pub fn check_as(&self, key: &str) -> Result<()> {
        let refuse = |key: &str, why: String| Err(Error::in_settings(format!("/{key}"), why));
        if self.script.trim().is_empty() {
            return refuse(key, "the script is empty".into());
        }
        if key == "unless" && script::is_empty(&self.script) {
            return refuse(key, "`unless` has only comments, so the step would never run".into());
        }
        if let Some(name) = self.env.keys().find(|name| !is_variable(name)) {
            return refuse("env", format!("`{name}` is not a name for a variable"));
        }
        if self.status.as_ref().is_some_and(|all| all.is_empty() || all.iter().any(|status| *status > 255)) {
            return refuse("status", "it needs statuses from 0 to 255".into());
        }
        Ok(())
    }

    /// Runs the script as a guard, to its end, and gives whether it exits with 0.
    pub fn succeeds(&self, call: &Call, name: &str) -> Result<bool> {
        script::guard(name, self.prepare(call.observe(["sh", "-c", &self.script])?))
    }

    fn prepare(&self, command: Command) -> Command {
        let command = self.env.iter().fold(command, |command, (name, value)| command.env(name, value));
        self.timeout.into_iter().fold(command, Command::timeout)
    }

    fn finish(&self, command: Command, changed: bool) -> Result<Ended> {
        let mut command = self.prepare(command);
        if self.show_output {
            command = command.show_output();
        }
        if self.secret_output {
            command = command.capture_secret();
        }
        let output = if self.status.is_some() { command.output()? } else { command.run()? };
        if output.is_withheld() {
            let [status, rc, stdout, stdout_lines, stderr] = std::array::from_fn(|_| results::withheld());
            return Ok(Ended { changed, status, rc, stdout, stdout_lines, stderr });
        }
        let status = output.status()?;
        if self.status.as_ref().is_some_and(|all| !all.iter().any(|good| i32::from(*good) == status)) {
            output.check()?;
            bail!(Code::Exited, "the script exited with 0, which is not under `status`");
        }
        let (stdout, stdout_lines) = if self.secret_output {
            (json!(output.secret()?.trim()?), json!([]))
        } else {
            let is_text = changed || str::from_utf8(output.stdout()?).is_ok();
            ensure!(
                is_text,
                "the script printed bytes that are not UTF-8; pipe them through `base64` or `iconv`"
            );
            let text = String::from_utf8_lossy(output.stdout()?);
            let text = text.trim_end_matches(['\r', '\n']);
            (json!(text), text.lines().collect())
        };
        let stderr = output.stderr_text()?.into();
        Ok(Ended { changed, status: status.into(), rc: status.into(), stdout, stdout_lines, stderr })
    }
}
