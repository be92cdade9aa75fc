//! Commands: on nodes, on the operator's machine, and in pods.

use std::sync::Arc;
use std::time::Instant;

use garboard_effect::{
    Capture, Change, ChangeKind, Code, Command, Error, Intent, Output, Place, Result, Value, known_argv,
};
use garboard_shell::{Exit, Invocation, OnOutput, Stream};
use parking_lot::Mutex;

use super::printed::{self, Shown};
use super::{kubectl, secrets};
use crate::change::FollowUps;
use crate::diff;
use crate::evidence::evidence;
use crate::instance::{Guest, harmless};
use crate::plan::SHARED;
use crate::secrets::whole_lines;
use crate::text::shell_words;
use crate::world::{Execution, OPERATOR};

pub async fn run(guest: &Guest, command: Command) -> Result<Output> {
    execute(guest, command, false).await
}

/// What an observation prints for the host's own use. It may hold Secrets, so no error or recording gets it.
pub async fn stdout_for_host(guest: &Guest, command: Command) -> Result<Value> {
    if command.intent != Intent::Observe || command.show_output {
        return Err(Code::Invalid.with("manifests come only from an observation whose output isn't shown"));
    }
    let command = Command { capture: Capture::Whole, check: true, ..command };
    Ok(execute(guest, command, true).await?.stdout)
}

async fn execute(guest: &Guest, mut command: Command, is_for_host: bool) -> Result<Output> {
    let argv = std::mem::take(&mut command.argv);
    command.argv = known_argv(&argv);
    validate(&command)?;
    permit(guest, &command)?;
    let machine = match &command.place {
        Place::Node(node) => Some(node.as_str()),
        Place::Operator => Some(OPERATOR),
        Place::Pod { .. } => None,
    };
    if let Some(machine) = machine {
        guest.standing(machine).await?;
    }
    // Only a connection tells which user and route work.
    for (_, node) in &command.ssh_options {
        guest.standing(node).await?;
    }
    if matches!(command.place, Place::Pod { .. }) || command.with_kubeconfig {
        kubectl::publish::restore(guest).await?;
    }
    let shown = Arc::new(Mutex::new(Shown::of(&command)));
    let execution = Execution {
        place: command.place.clone(),
        label: command.label.clone(),
        invocation: Invocation { argv, ..invocation(guest, &command, &shown).await? },
        ends_connection: command.ends_connection,
        with_kubeconfig: command.with_kubeconfig,
        ssh_options: command.ssh_options.clone(),
        // Bundled workflows capture what they read. Another module may read the uncaptured end too.
        is_stdout_unread: guest.workflow.bundled && command.capture == Capture::Tail && !command.show_output,
        is_unrecorded: is_for_host,
    };
    let exit = match command.intent {
        Intent::Observe => {
            guest.looks_at(if let Place::Node(node) = &command.place { node } else { SHARED });
            let started = Instant::now();
            let exit = guest.run.world.run(execution, None).await.map_err(harmless);
            let milliseconds = started.elapsed().as_millis();
            tracing::debug!(stage = ?guest.task.stage, on = ?machine, milliseconds, "an observation");
            if matches!(command.place, Place::Node(_)) {
                exit
            } else {
                exit.map_err(|error| kubectl::not_yet(guest, error))
            }
            .map(Some)
        }
        Intent::Change => change(guest, &command, machine, execution).await,
    };
    let is_shown = shown.lock().finish(guest);
    match exit.map_err(|error| naming(guest, error, &command))? {
        Some(exit) if is_for_host && exit.status != 0 => {
            output(guest, &command, Exit { stdout: Vec::new(), ..exit })
        }
        Some(exit) => output(guest, &command, exit).and_then(|output| is_shown.map(|()| output)),
        None if command.capture == Capture::Secret => Ok(Output {
            stdout: Value::Secret(secrets::capture(guest, b"")?),
            withheld: true,
            ..Output::default()
        }),
        None => Ok(Output { withheld: true, ..Output::default() }),
    }
}

/// A program that a copied file passes through, once it is found to be permitted.
pub async fn filter(guest: &Guest, command: &Command) -> Result<Invocation> {
    let is_plain = command.stdin.is_none() && !command.with_kubeconfig && command.ssh_options.is_empty();
    if command.place != Place::Operator || command.intent != Intent::Observe || !is_plain {
        let rule = "a file passes only through an observing program on this machine, with no input or loan";
        return Err(Code::Invalid.with(rule));
    }
    validate(command)?;
    permit(guest, command)?;
    invocation(guest, command, &Arc::default()).await
}

fn validate(command: &Command) -> Result<()> {
    let is_name = |name: &str| {
        !name.starts_with(|c: char| c.is_ascii_digit())
            && !name.is_empty()
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let has_follow_ups = !command.owes.is_empty() || !command.settles.is_empty() || command.ends_connection;
    let has_surroundings =
        !command.env.is_empty() || !command.scratch_files.is_empty() || command.cwd.is_some();
    let problem = match &command.place {
        _ if command.argv.first().is_none_or(String::is_empty) => "a command needs a program".to_owned(),
        _ if command.argv.iter().chain(&command.cwd).any(|word| word.contains('\0')) => {
            "an argument can't hold a NUL byte".into()
        }
        _ if let Some(name) = command.variables().find(|name| !is_name(name)) => {
            format!("`{name}` can't be a variable's name")
        }
        _ if has_follow_ups && command.intent == Intent::Observe => {
            "only a change has follow-ups or ends a connection".into()
        }
        Place::Operator | Place::Pod { .. } if command.sudo || has_follow_ups => {
            "only a command on a node has sudo or follow-ups".into()
        }
        Place::Pod { .. } if has_surroundings => {
            "a command in a pod has no variables, folder or scratch files".into()
        }
        Place::Node(_) | Place::Pod { .. } if command.with_kubeconfig || !command.ssh_options.is_empty() => {
            "only a program on this machine is lent a kubeconfig or options for ssh".into()
        }
        _ => return Ok(()),
    };
    Err(Code::Invalid.with(problem))
}

fn permit(guest: &Guest, command: &Command) -> Result<()> {
    let grants = &guest.workflow.grants;
    match &command.place {
        Place::Node(node) => {
            guest.check_node(node, command.sudo).and_then(|()| grants.check_command(command))?
        }
        Place::Pod { namespace, .. } => {
            grants.check_namespace(namespace).and_then(|()| grants.check_command(command))?
        }
        Place::Operator => {
            grants.check_program(command)?;
            if let Some(folder) = &command.cwd {
                grants.check_local(&guest.run.context, &guest.resolved_rules, folder, false, true)?;
            }
            command.ssh_options.iter().try_for_each(|(_, node)| guest.check_node(node, true))?;
            if command.with_kubeconfig {
                grants.check_whole_cluster("lend the cluster's credentials to a program")?;
            }
        }
    }
    command
        .argv
        .iter()
        .try_for_each(|word| secrets::refuse_revealed(guest, word.as_bytes(), "a command's arguments"))
}

async fn invocation(guest: &Guest, command: &Command, shown: &Arc<Mutex<Shown>>) -> Result<Invocation> {
    let (shown, watcher, is_secret) = (shown.clone(), guest.share()?, command.capture == Capture::Secret);
    let show = move |stream, bytes: &[u8]| {
        if !(is_secret && stream == Stream::Stdout) {
            shown.lock().push(&watcher, stream, bytes);
        }
    };
    let mut invocation = Invocation {
        argv: command.argv.clone(),
        cwd: command.cwd.clone(),
        sudo: command.sudo,
        timeout: guest.time_left(command.timeout),
        stdout_limit: (command.capture != Capture::Tail).then_some(guest.workflow.limits.output_bytes),
        on_output: command.show_output.then(|| Arc::new(show) as OnOutput),
        on_latest: printed::latest_line(guest, command)?,
        ..Invocation::default()
    };
    // A change that a plan withholds has no need of its secrets.
    if command.intent == Intent::Observe || !guest.run.is_plan() {
        let vault = guest.run.vault();
        invocation.env = vault.named_bytes(&command.env).await?;
        invocation.stdin = vault.optional_bytes(command.stdin.as_ref()).await?;
        invocation.scratch_files = vault.named_bytes(&command.scratch_files).await?;
    }
    Ok(invocation)
}

async fn change(
    guest: &Guest,
    command: &Command,
    machine: Option<&str>,
    execution: Execution,
) -> Result<Option<Exit>> {
    if let (true, Some(journal), Some(node)) = (command.ends_connection, guest.run.journal(), machine) {
        journal.before_losing(node).await?;
    }
    let mut summary = format!("run {}", as_typed(guest, command));
    if let Some(label) = &command.label {
        summary = format!("{label}: {summary}");
    }
    let inputs = command.stdin.iter().chain(command.scratch_files.iter().map(|(_, content)| content));
    let readable = inputs.filter_map(|input| match input {
        Value::Plain(text) if text.len() as u64 <= diff::LARGEST_DIFFED => {
            diff::text(&guest.run.vault().redactor(), b"", text)
        }
        _ => None,
    });
    let diff = guest.run.is_plan().then(|| readable.collect::<String>()).filter(|input| !input.is_empty());
    let change = Change { kind: ChangeKind::Command, on: machine.map(str::to_owned), summary, diff };
    let follow_ups = FollowUps { owes: command.owes.clone(), settles: command.settles.clone() };
    guest
        .change(change, follow_ups, |world, note| async move { world.run(execution, Some(note)).await })
        .await
}

/// With all that a reviewer needs to judge it: where it runs, as whom, and what it is given.
fn as_typed(guest: &Guest, command: &Command) -> String {
    let shown = |value: &Value| match value {
        Value::Plain(text) => shell_words([&String::from_utf8_lossy(text).into_owned()]),
        Value::Secret(secret) => secrets::marker(guest, secret),
    };
    let mut words: Vec<String> = command.sudo.then(|| "sudo".into()).into_iter().collect();
    words.extend(command.env.iter().map(|(name, value)| format!("{name}={}", shown(value))));
    words.extend(command.ssh_options.iter().map(|(name, node)| format!("{name}=[ssh options of {node}]")));
    words.push(shell_words(&command.argv));
    words.extend(
        command
            .stdin
            .iter()
            .filter(|input| matches!(input, Value::Secret(_)))
            .map(|input| format!("< {}", shown(input))),
    );
    words.extend(command.cwd.iter().map(|folder| format!("(in {folder})")));
    if let Place::Pod { namespace, pod, .. } = &command.place {
        words.push(format!("(in pod {namespace}/{pod})"));
    }
    words.join(" ")
}

fn naming(guest: &Guest, mut error: Error, command: &Command) -> Error {
    if error.code == Code::Timeout && guest.time_left(None).is_some_and(|left| left.is_zero()) {
        error = error.context("the stage reached its timeout");
    }
    if let (Place::Node(node), Code::Failed | Code::Denied | Code::Timeout | Code::Limit) =
        (&command.place, error.code)
    {
        error = guest.placing(error, node);
    }
    if matches!(error.code, Code::Timeout | Code::Unknown | Code::Limit) {
        let details = error.details.get_or_insert_with(|| serde_json::json!({}));
        details
            .as_object_mut()
            .map(|details| details.insert("command".into(), shell_words(&command.argv).into()));
    }
    error
}

fn output(guest: &Guest, command: &Command, exit: Exit) -> Result<Output> {
    let stderr = whole_lines(&exit.stderr, exit.stderr_cut, usize::MAX).to_vec();
    let stdout = match command.capture {
        Capture::Secret => Value::Secret(secrets::capture(guest, &exit.stdout)?),
        _ => Value::Plain(whole_lines(&exit.stdout, exit.stdout_cut, usize::MAX).to_vec()),
    };
    if !command.check || exit.status == 0 {
        return Ok(Output { status: exit.status, stdout, stderr, withheld: false });
    }
    let plain = if command.capture == Capture::Secret { &[] } else { exit.stdout.as_slice() };
    let ends = [evidence(plain, exit.stdout_cut), evidence(&exit.stderr, exit.stderr_cut)];
    let evidence = ends.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
    let is_short = |words: &String| words.len() <= 60 && !words.contains('\n');
    let words = Some(shell_words(&command.argv)).filter(is_short).or(command.argv.first().cloned());
    let name = command.label.clone().or(words).unwrap_or_default();
    let elsewhere = match &command.place {
        Place::Node(node) if guest.task.node.as_ref() != Some(node) => format!(" on {node}"),
        _ => String::new(),
    };
    let details =
        serde_json::json!({ "command": as_typed(guest, command), "status": exit.status, "output": evidence });
    Err(Code::Exited.with(format!("{name} exited {}{elsewhere}", exit.status)).with_details(details))
}
