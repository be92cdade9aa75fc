//! Shell that an operator wrote in the settings.

use crate::{Code, Command, Node, Result, json, output::KILLED, report};

/// A change that stops at the script's first failing command, as after `set -e`.
pub fn change(node: &Node, script: &str) -> Command {
    node.change(["sh", "-c", "-e", script])
}

/// Whether it has nothing but comments, and so would succeed without having done or seen anything.
pub fn is_empty(script: &str) -> bool {
    script.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'))
}

/// Runs a guard, and gives whether it exits with 0. One that can't tell is an error: it was killed,
/// can't be executed, or has a syntax error. `name` is for messages.
pub fn guard(name: &str, command: Command) -> Result<bool> {
    let Err(error) = command.run() else { return Ok(true) };
    let details = error.details.clone().unwrap_or_default();
    let Some(status) = details["status"].as_i64().filter(|_| error.code == Code::Exited) else {
        return Err(error);
    };
    let output = json::text(&details["output"]);
    let why = match status {
        _ if i32::try_from(status).is_ok_and(|status| KILLED.contains(&status)) => "it was killed",
        126 => "it can't be executed",
        1 | 2 | 127 if output.lines().any(|line| is_syntax_error(status, line)) => "it has a syntax error",
        _ if output.lines().any(is_bad_test) => "a `test` or `[` in it is malformed",
        _ if output.lines().any(is_unset_variable) => "a variable that it needs is not set",
        // It is the right answer before an install, and otherwise a slip that repeats the change for ever.
        127 => {
            report::note(format!("{name} could not run: {}", output.trim()));
            return Ok(false);
        }
        _ => return Ok(false),
    };
    Err(error.context(format!("{name} gave no answer, since {why}")))
}

/// In the words of dash, bash and BusyBox. An empty number is an answer, as of `"$(cat missing)"`.
fn is_bad_test(line: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        ": argument expected",
        ": unexpected operator",
        " operator expected",
        ": unknown operand",
        ": closing paren expected",
        " test: too many arguments",
        " [: too many arguments",
        ": integer expression expected",
        ": integer expected",
    ];
    let is_bad_number = line.split_once(": Illegal number: ").is_some_and(|(_, number)| !number.is_empty())
        || line.ends_with(": bad number") && line != "sh: bad number";
    let is_not_found = line.contains(": [") && line.ends_with(" not found");
    line.starts_with("sh: ")
        && !line.contains(": : integer ")
        && (is_bad_number || is_not_found || ENDINGS.iter().any(|words| line.ends_with(words)))
}

fn is_unset_variable(line: &str) -> bool {
    const WORDS: [&str; 3] = [": parameter not set", ": parameter null or not set", ": unbound variable"];
    line.starts_with("sh: ") && WORDS.iter().any(|words| line.contains(words))
}

/// Shells end with 2 for these, but so does `grep` for a missing file. Only the words tell them apart.
fn is_syntax_error(status: i64, line: &str) -> bool {
    const OF_ANY_SHELL: [&str; 4] = [": syntax error", ": unexpected eof", ": missing ]", ": missing `]'"];
    let line = line.to_lowercase();
    // In every language, bash starts with `-c` what its parser says.
    status == 2 && (line.starts_with("sh: -c: ") || OF_ANY_SHELL.iter().any(|words| line.contains(words)))
        || line.starts_with("sh: ") && line.ends_with("bad substitution")
}
