use std::collections::BTreeMap;

use crate::{
    ANY, Code, Output, Permission, Result, Value, ensure,
    sys::{Capture, CommandSpec, Intent, Place, RawOutput},
    testing::{
        Call, Reply,
        handlers::CommandHandler,
        machine::{Machine, begin, call},
    },
};

const TAIL_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone)]
pub struct Opener;
pub const ON_NODE: Opener = Opener;
pub const ON_OPERATOR: Opener = Opener;
pub const IN_POD: Opener = Opener;

pub type Job = Result<RawOutput>;

pub fn run_command(spec: &CommandSpec) -> Result<RawOutput> {
    call(|machine| run(machine, spec))
}

pub fn start_command(spec: &CommandSpec) -> Job {
    begin(|machine| run(machine, spec))
}

pub fn wait_command(job: Job) -> Result<RawOutput> {
    call(|_| job)
}

pub fn run_commands(specs: &[CommandSpec]) -> Vec<Result<RawOutput>> {
    call(|machine| specs.iter().map(|spec| run(machine, spec)).collect())
}

pub fn is_owed(node: &str, follow_up: &str) -> Result<bool> {
    call(|machine| {
        machine.reach(node, false)?;
        let owed = machine.view().node(node).owed.contains(follow_up);
        if owed {
            machine.open_follow_ups.insert((node.into(), follow_up.into()));
        }
        Ok(owed)
    })
}

pub fn owe(node: &str, follow_up: &str) -> Result<()> {
    call(|machine| {
        machine.reach(node, false)?;
        machine.owe(node, &[follow_up.into()]);
        machine.checkpoint();
        Ok(())
    })
}

pub fn settle(node: &str, follow_up: &str) -> Result<()> {
    call(|machine| {
        machine.reach(node, false)?;
        machine.open_follow_ups.remove(&(node.into(), follow_up.into()));
        machine.view().node(node).owed.remove(follow_up);
        machine.checkpoint();
        Ok(())
    })
}

fn node_of(spec: &CommandSpec) -> Option<&str> {
    if let Place::Node(name) = &spec.place { Some(name) } else { None }
}

fn run(machine: &mut Machine, spec: &CommandSpec) -> Result<RawOutput> {
    let words = spec.argv.join(" ");
    machine.vault.assert_no_leak("an argv", &words);
    machine.vault.assert_no_leak("a label", &spec.name());
    admit(machine, spec)?;
    let node = node_of(spec);
    let reply = if spec.intent == Intent::Observe {
        machine.looked_at.insert(node.map(String::from));
        Some(machine.observe(&words, |machine| answer(machine, spec)))
    } else {
        if let Some(node) = node {
            machine.commanded.insert(node.into());
            machine.owe(node, &spec.owes);
            machine.open_follow_ups.retain(|(on, follow_up)| on != node || !spec.settles.contains(follow_up));
        }
        machine.change(node, words, |machine| {
            let reply = (!machine.is_plan()).then(|| answer(machine, spec));
            let succeeded = reply.as_ref().is_none_or(|reply| reply.status == 0 && reply.error.is_none());
            if let Some(node) = node.filter(|_| succeeded) {
                machine.view().node(node).owed.retain(|follow_up| !spec.settles.contains(follow_up));
            }
            reply
        })
    };
    reply.map_or(Ok(RawOutput { withheld: true, ..RawOutput::default() }), |reply| {
        finish(machine, spec, reply)
    })
}

fn admit(machine: &mut Machine, spec: &CommandSpec) -> Result<()> {
    ensure!(!spec.argv.is_empty(), Code::Invalid, "a command needs a program");
    let has_follow_ups = !spec.owes.is_empty() || !spec.settles.is_empty();
    ensure!(spec.intent == Intent::Change || !has_follow_ups, Code::Invalid, "only a change has follow-ups");
    let variables: Vec<_> =
        spec.env.iter().chain(&spec.scratch_files).map(|(name, _)| format!("{name}=")).collect();
    let is_plain = !spec.sudo && !has_follow_ups;
    let is_program = matches!(spec.place, Place::Operator);
    ensure!(is_program || !spec.with_kubeconfig, Code::Invalid, "only a program gets a kubeconfig");
    match &spec.place {
        Place::Node(node) => {
            machine.wanted.require_words(Permission::Commands, &variables, &spec.argv);
            machine.reach(node, spec.sudo)
        }
        Place::Operator => {
            machine.wanted.require_words(Permission::Process, &[], &spec.argv);
            ensure!(is_plain, Code::Invalid, "a program has no sudo or follow-ups");
            spec.ssh_options.iter().try_for_each(|(_, node)| machine.reach(node, true))?;
            if !spec.with_kubeconfig {
                return Ok(());
            }
            machine.wanted.require_name(Permission::Kubectl, ANY);
            machine.wanted.require_name(Permission::ClusterKinds, ANY);
            super::kubectl::connect(machine)
        }
        Place::Pod(pod) => {
            machine.wanted.require_name(Permission::Kubectl, &pod.namespace);
            let is_plain = is_plain && variables.is_empty() && spec.cwd.is_none();
            ensure!(
                is_plain,
                Code::Invalid,
                "a pod's command has no sudo, env, cwd, scratch files or follow-ups"
            );
            super::kubectl::connect(machine)
        }
    }
}

fn handler(machine: &Machine, spec: &CommandSpec) -> CommandHandler {
    let method = match spec.place {
        Place::Node(_) => "on",
        Place::Operator => "on_program",
        Place::Pod(_) => "on_pod",
    };
    let labelled = spec.label.as_ref().and_then(|label| machine.handlers.labels.get(label));
    // Of two prefixes of one argv, the longer sorts later.
    let mut longest_first = machine.handlers.commands.iter().rev();
    let prefixed = longest_first.find(|((by, prefix), _)| *by == method && spec.argv.starts_with(prefix));
    labelled.or(prefixed.map(|(_, handler)| handler)).cloned().unwrap_or_else(|| {
        let stage = machine.stage.as_deref().unwrap_or_default();
        panic!(
            "nothing answers a command of `{stage}`; add:\n    bed.{method}({:?}, |_| Reply::ok());",
            spec.argv
        )
    })
}

fn answer(machine: &mut Machine, spec: &CommandSpec) -> Reply {
    let handler = handler(machine, spec);
    let node_name = node_of(spec);
    machine
        .outcome
        .calls
        .push(node_name.map(|node| format!("{node}: ")).unwrap_or_default() + &spec.argv.join(" "));
    let vault = &machine.vault;
    let texts = |pairs: &[(String, Value)]| {
        pairs.iter().map(|(name, value)| (name.clone(), vault.text(value))).collect()
    };
    let mut env: BTreeMap<_, _> = texts(&spec.env);
    env.extend(spec.ssh_options.iter().map(|(name, node)| (name.clone(), format!("-F {node}.conf"))));
    let pod = if let Place::Pod(pod) = &spec.place { Some(pod) } else { None };
    handler(&mut Call {
        argv: &spec.argv,
        stdin: spec.stdin.as_ref().map(|input| vault.text(input)).unwrap_or_default(),
        env,
        scratch_files: texts(&spec.scratch_files),
        sudo: spec.sudo,
        cwd: spec.cwd.as_deref(),
        node_name,
        pod: pod.map(|pod| (pod.namespace.as_str(), pod.name.as_str())),
        container: pod.and_then(|pod| pod.container.as_deref()),
        world: &mut machine.world,
    })
}

fn finish(machine: &mut Machine, spec: &CommandSpec, reply: Reply) -> Result<RawOutput> {
    let allowed = spec.timeout.unwrap_or(reply.takes);
    if !reply.takes.is_zero() {
        machine.sleep(reply.takes.min(allowed))?;
    }
    ensure!(reply.takes <= allowed, Code::Timeout, "`{}` was ended after {allowed:?}", spec.name());
    match reply.error {
        Some(error) if !(spec.ends_connection && error.code == Code::Unknown) => return Err(error),
        _ => {}
    }
    if spec.show_output && spec.capture != Capture::Secret {
        machine.outcome.reports.push(format!("output: {}", String::from_utf8_lossy(&reply.stdout)));
    }
    let tail = |bytes: &[u8]| bytes[bytes.len().saturating_sub(TAIL_BYTES)..].to_vec();
    let stdout = if spec.capture == Capture::Tail { tail(&reply.stdout) } else { reply.stdout };
    let stdout = machine.vault.value(stdout, spec.capture == Capture::Secret);
    let output = RawOutput { status: reply.status, stdout, stderr: tail(&reply.stderr), withheld: false };
    if spec.check {
        Output::new(spec.name(), output.clone()).check()?;
    }
    Ok(output)
}
