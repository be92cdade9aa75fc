//! `exec`, `process`, and commands in pods.

use serde_json::{Value as Json, json};

use crate::call::{self, Answer, Call};
use crate::host::exec::{self, Command, Output};
use crate::host::{process, types::Intent};
use crate::play::{Pending, Started};

pub fn perform(call: &mut Call, pending: &mut Pending) -> Answer {
    if let Some(command) = command(call) {
        let Some(name) = call.text("start") else { return Ok(Some(shown(command.run()?))) };
        pending.insert(name, Started::Job(command.start()));
        return Ok(Some(Json::Null));
    }
    if let Some(batch) = call.batch("run_all") {
        let build = |mut call: Call| {
            let command = command(&mut call).expect("`run_all` takes commands");
            call.finish();
            command
        };
        let commands: Vec<_> = batch.into_iter().map(build).collect();
        return Ok(Some(call::shown_each(exec::run_all(&commands.iter().collect::<Vec<_>>()), shown)));
    }
    Ok(match call.verb("is_owed owe settle") {
        Some(("is_owed", name)) => Some(exec::is_owed(&call.node(), &call::text(name))?.into()),
        Some(("owe", name)) => Some(exec::owe(&call.node(), &call::text(name))?.into()),
        Some((_, name)) => Some(exec::settle(&call.node(), &call::text(name))?.into()),
        None => None,
    })
}

pub fn command(call: &mut Call) -> Option<Command> {
    let (verb, argv) = call.verb("exec program pod_exec")?;
    let argv = call::texts(if argv.is_string() { json!(["sh", "-c", argv]) } else { argv });
    let intent = call.intent(Intent::Change);
    let command = match verb {
        "exec" => Command::new(&call.node(), &argv, intent),
        "program" => process::program(&argv, intent),
        _ => crate::kubectl::pod(call.need("pod"), call).command(&argv, intent),
    };
    call.flag("sudo").then(|| command.sudo());
    call.flag("check").then(|| command.check());
    call.flag("show_output").then(|| command.show_output());
    call.flag("ends_connection").then(|| command.ends_connection());
    call.flag("with_kubeconfig").then(|| process::with_kubeconfig(&command));
    call.text("ssh_options").inspect(|node| process::with_ssh_options(&command, node, "SSH_OPTIONS"));
    call.named_values("env").iter().for_each(|(name, value)| command.env(name, value));
    call.named_values("scratch").iter().for_each(|(name, value)| command.scratch_file(name, value));
    call.value("stdin").inspect(|value| command.stdin(value));
    call.text("cwd").inspect(|path| command.cwd(path));
    call.text("label").inspect(|text| command.label(text));
    call.number("timeout").inspect(|time| command.timeout(*time));
    call.texts("owes").iter().for_each(|name| command.owes(name));
    call.texts("settles").iter().for_each(|name| command.settles(name));
    call.take("capture")
        .inspect(|how| if *how == "secret" { command.capture_secret() } else { command.capture() });
    Some(command)
}

pub fn shown(Output { status, stdout, stderr, withheld }: Output) -> Json {
    let (stdout, stderr) = (call::shown(stdout), call::shown_bytes(stderr));
    json!({ "status": status, "stdout": stdout, "stderr": stderr, "withheld": withheld })
}
