//! `commands` and `process`: argv prefixes, compared word by word.

use garboard_effect::{Command, Permission, Result};

use super::Grants;

/// How the variables start by which the loader, a shell or an interpreter runs other code than the
/// program's. Those with `_` are our own shell's, which starts the program.
const LOAD_CODE: [&str; 19] = [
    "PATH=",
    "HOME=",
    "XDG_CONFIG_",
    "LD_",
    "DYLD_",
    "GCONV_PATH=",
    "ENV=",
    "BASH",
    "SHELLOPTS=",
    "PS4=",
    "ZDOTDIR=",
    "PYTHON",
    "PERL",
    "RUBY",
    "NODE_OPTIONS=",
    "NODE_PATH=",
    "JAVA_TOOL_OPTIONS=",
    "GIT_",
    "_",
];

impl Grants {
    /// Variables such as PATH and LD_PRELOAD decide what a command runs, so an entry has to name
    /// each one that may be set: `TOKEN= ./enrol`. So does the folder, for a relative program.
    pub fn check_command(&self, command: &Command) -> Result<()> {
        let variables: Vec<_> = variables(command).collect();
        let is_moved = command.cwd.is_some()
            && command.argv.first().is_some_and(|p| p.contains('/') && !p.starts_with('/'));
        let words = crate::text::shell_words(variables.iter().chain(&command.argv));
        self.check(
            Permission::Commands,
            &format!("run `{words}`"),
            if is_moved { "*" } else { &words },
            |entry| !is_moved && covers(entry, &variables, &command.argv),
        )
    }

    /// Programs take their settings from variables, so an entry has to name only those that load code.
    pub fn check_program(&self, command: &Command) -> Result<()> {
        let loads_code = |variable: &String| LOAD_CODE.iter().any(|start| variable.starts_with(start));
        let variables: Vec<_> = variables(command).filter(loads_code).collect();
        let words = crate::text::shell_words(variables.iter().chain(command.argv.first()));
        self.check(Permission::Process, &format!("run `{words}` on this machine"), &words, |entry| {
            covers(entry, &variables, &command.argv)
        })
    }
}

/// Each as `NAME=`.
fn variables(command: &Command) -> impl Iterator<Item = String> {
    command.variables().map(|name| format!("{name}="))
}

fn covers(entry: &str, variables: &[String], argv: &[String]) -> bool {
    let words = shlex::split(entry).unwrap_or_default();
    let (named, prefix) = words.split_at(words.iter().take_while(|word| word.ends_with('=')).count());
    !prefix.is_empty() && argv.starts_with(prefix) && variables.iter().all(|name| named.contains(name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::grants;
    use super::*;

    fn command(line: &str) -> Command {
        Command { argv: shlex::split(line).unwrap(), ..Command::default() }
    }

    #[test]
    fn a_prefix_is_whole_words() {
        let grants = grants(false, json!({}), json!({ "commands": ["systemctl restart", "'my tool'", "'"] }));
        for line in ["systemctl restart chrony", "systemctl restart", "'my tool' x"] {
            assert!(grants.check_command(&command(line)).is_ok(), "{line}");
        }
        for line in
            ["systemctl restart-all", "systemctl", "'systemctl restart'", "/tmp/systemctl restart", "my tool"]
        {
            assert!(grants.check_command(&command(line)).is_err(), "{line}");
        }
    }

    #[test]
    fn variables_and_folders_cannot_change_what_runs() {
        let grants = grants(false, json!({}), json!({ "commands": ["TOKEN= ./enrol"] }));
        let with = |name: &str| Command { env: vec![(name.into(), "x".into())], ..command("./enrol") };
        assert!(grants.check_command(&with("TOKEN")).is_ok());
        assert!(grants.check_command(&with("LD_PRELOAD")).is_err());
        let scratch = Command { scratch_files: vec![("BASH_ENV".into(), "x".into())], ..command("./enrol") };
        assert!(grants.check_command(&scratch).is_err());
        assert!(grants.check_command(&Command { cwd: Some("/tmp".into()), ..command("./enrol") }).is_err());
    }

    #[test]
    fn without_the_key_any_command_runs_but_no_program() {
        let grants = grants(false, json!({ "process": ["helm"] }), json!({}));
        assert!(grants.check_command(&command("anything")).is_ok());
        assert!(grants.check_program(&command("helm list")).is_err());
    }

    #[test]
    fn a_program_gets_a_variable_that_loads_code_only_by_name() {
        let grants = grants(false, json!({ "process": ["*"] }), json!({ "process": ["HOME= helm"] }));
        let passes = |name: &str| {
            grants.check_program(&Command { env: vec![(name.into(), "x".into())], ..command("helm") }).is_ok()
        };
        assert!(["HOME", "TF_VAR_size", "ENVIRONMENT", "NODE_NAME"].into_iter().all(passes));
        assert!(!["PATH", "LD_PRELOAD", "BASH_ENV", "ENV", "PYTHONPATH", "_setsid"].into_iter().any(passes));
    }
}
