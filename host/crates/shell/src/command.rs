//! Commands: their requests and their results.

use std::sync::atomic::{AtomicU64, Ordering};

use garboard_effect::{Code, Result, TAIL_BYTES};

use crate::frame::Reply;
use crate::quote::{self, Script, no_nul};
use crate::watcher::{SHOWN_WINDOW, Watcher};
use crate::{Exit, Invocation, NodeShell};

/// Input travels as shell text, which the node's shell holds in memory.
const INPUT_LIMIT: usize = 64 << 20;
/// No more than any pipe holds, so its writer never waits.
const SMALL_INPUT: usize = 4096;
const WINDOW: usize = 4 << 20;
const SPENT_BATCH: usize = 64;

impl NodeShell {
    /// Runs a command that changes nothing, and so again if the connection drops.
    pub async fn observe(&self, invocation: &Invocation) -> Result<Exit> {
        self.despite_drops(|| self.observe_once(invocation)).await
    }

    async fn observe_once(&self, invocation: &Invocation) -> Result<Exit> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = COUNT.fetch_add(1, Ordering::Relaxed).to_string();
        let mut body = define(invocation)?;
        body.code(format!("observe {name}"));

        let session = self.session(invocation.sudo).await?;
        let expected = session.request("make_temporary; tick;", &body, invocation.stdout_limit.unwrap_or(0));
        session.greeting().await?;
        let spool = format!(r#""$_temporary"/spool.{name}"#);
        let reply = Watcher::new(invocation).wait(&session, expected, &spool).await?;

        let mut spent = session.spent.lock();
        if spent.len() >= SPENT_BATCH {
            let files: String =
                spent.drain(..).map(|name| format!(r#" "$_temporary"/spool.{name}.*"#)).collect();
            session.spawn(&format!("rm -f{files}"));
        }
        spent.push(name);
        exit(reply.checked()?, invocation)
    }
}

fn variable(name: &str) -> Result<&str> {
    let valid = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let advice = "use letters, digits and _, and don't start with a digit";
    valid
        .then_some(name)
        .ok_or_else(|| Code::Invalid.with(format!("{name:?} can't name a variable; {advice}")))
}

fn window(invocation: &Invocation) -> usize {
    let least = if invocation.on_output.is_some() { SHOWN_WINDOW } else { WINDOW };
    least.max(limit(invocation).map_or(0, |limit| limit + 1))
}

/// Small enough for the shell's arithmetic.
fn limit(invocation: &Invocation) -> Option<usize> {
    invocation.stdout_limit.map(|limit| limit.min(usize::MAX >> 8))
}

pub(crate) fn limit_setting(invocation: &Invocation) -> String {
    format!("_limit={}; ", limit(invocation).map(|limit| limit.to_string()).unwrap_or_default())
}

/// The variables and functions that sh/commands.sh runs a command from.
pub(crate) fn define(invocation: &Invocation) -> Result<Script> {
    if invocation.argv.first().is_none_or(String::is_empty) {
        return Err(Code::Invalid.with("the command names no program"));
    }
    let stdin = invocation.stdin.as_deref().unwrap_or_default();
    if stdin.len() + invocation.scratch_files.iter().map(|file| file.1.len()).sum::<usize>() > INPUT_LIMIT {
        return Err(Code::Limit.with("the command's input is larger than 64 MiB; upload it as a file"));
    }
    let hundredths =
        invocation.timeout.map(|timeout| timeout.as_millis().div_ceil(10).min(1 << 40).to_string());
    let input = match stdin.len() {
        0 => "",
        1..=SMALL_INPUT => "small",
        _ => "large",
    };
    let mut script = Script::default();
    script.code(format!("_timeout={} _input={input} ", hundredths.unwrap_or_default()));
    script.code(format!("_window={} ", window(invocation))).code(limit_setting(invocation));
    script.code("feed() { ").print(stdin).code("; }; scratch() { true");
    for (index, (_, content)) in invocation.scratch_files.iter().enumerate() {
        script.code(" && ").print(content).code(format!(r#" >"$_spool.{index}""#));
    }
    script.code("; }; launch() { ");
    if let Some(cwd) = &invocation.cwd {
        script.code("cd -P ").word(quote::path(cwd)?).code(" || exit 126; ");
    }
    // The command's variables may have the names of the shell's own, so those are all read first.
    script.code(r#"set -- ${_setsid:+"$_setsid" --}"#);
    for argument in &invocation.argv {
        no_nul("an argument", argument)?;
        let name = argument.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        match invocation.scratch_files.iter().position(|file| Some(file.0.as_str()) == name) {
            Some(index) => script.code(format!(r#" "$_spool.{index}""#)),
            None => script.code(" ").word(argument),
        };
    }
    script.code(r#"; export GARBOARD_JOB="$_job""#);
    for (index, (name, _)) in invocation.scratch_files.iter().enumerate() {
        script.code(format!(r#" {}="$_spool.{index}""#, variable(name)?));
    }
    for (name, value) in &invocation.env {
        no_nul(&format!("the variable {name}"), value)?;
        script.code(format!(" {}=", variable(name)?)).word(value);
    }
    script.code(r#"; exec "$@"; }; "#);
    Ok(script)
}

/// Cuts output to its tail, and says whether there was more.
pub(crate) fn tail(mut output: Vec<u8>) -> (Vec<u8>, bool) {
    let excess = output.len().saturating_sub(TAIL_BYTES);
    output.drain(..excess);
    (output, excess > 0)
}

pub(crate) fn exit(mut reply: Reply, invocation: &Invocation) -> Result<Exit> {
    let stdout = reply.take("stdout").unwrap_or_default();
    let (stderr, stderr_cut) = tail(reply.take("stderr").unwrap_or_default());
    let result = reply.text("result").unwrap_or_default();
    if result == "timeout" {
        let after = invocation.timeout.unwrap_or_default();
        return Err(
            Code::Timeout.with(format!("the command was ended after {after:.1?}, with all that it started"))
        );
    }
    let (stdout, stdout_cut) = match invocation.stdout_limit {
        Some(limit) if stdout.len() > limit => {
            let advice = "have it write to a file, and download that, or raise `limits: { output }`";
            return Err(Code::Limit.with(format!("the command printed more than {limit} bytes; {advice}")));
        }
        Some(_) => (stdout, false),
        None => tail(stdout),
    };
    let status = result.parse().map_err(|_| Code::Unknown.with("the node gave no status for the command"))?;
    Ok(Exit { status, stdout, stderr, stdout_cut, stderr_cut })
}
