//! Commands.

use std::time::Duration;

use garboard_effect::{Capture, Command, Output, Place};
use wasmtime::{Result, component::Resource};

use super::{
    Answer, CommandJob, WitError, answer, answers,
    wit::{
        exec as wit,
        types::{Intent, Value},
    },
};
use crate::{
    guest::{Guest, Handle},
    held::Weight,
};

type This = Handle<Command>;

impl From<Output> for wit::Output {
    fn from(Output { status, stdout, stderr, withheld }: Output) -> Self {
        Self { status, stdout: stdout.into(), stderr, withheld }
    }
}

impl Guest {
    pub(super) fn open_command(&mut self, place: Place, argv: Vec<String>, intent: Intent) -> Result<This> {
        let place_bytes = match &place {
            Place::Node(node) => node.len(),
            Place::Operator => 0,
            Place::Pod { namespace, pod, container } => namespace.len() + pod.len() + container.weight(),
        };
        self.open(
            place_bytes + argv.weight(),
            Command { place, argv, intent: intent.into(), ..Command::default() },
        )
    }
}

impl wit::Host for Guest {
    async fn run_all(&mut self, commands: Vec<This>) -> Result<Vec<Result<wit::Output, WitError>>> {
        let (host, commands) = (self.host()?, self.copy_all(&commands)?);
        Ok(answers(self.jobs.all(commands, |command| host.run(command)).await?))
    }

    async fn is_owed(&mut self, node: String, follow_up: String) -> Answer<bool> {
        answer(self.host()?.is_owed(&node, &follow_up).await)
    }

    async fn owe(&mut self, node: String, follow_up: String) -> Answer<()> {
        answer(self.host()?.owe(&node, &follow_up).await)
    }

    async fn settle(&mut self, node: String, follow_up: String) -> Answer<()> {
        answer(self.host()?.settle(&node, &follow_up).await)
    }
}

impl wit::HostCommand for Guest {
    async fn new(&mut self, node: String, argv: Vec<String>, intent: Intent) -> Result<This> {
        self.open_command(Place::Node(node), argv, intent)
    }

    setters! {
        Command;
        sudo() => set(sudo, true);
        env(name: String, value: Value) => append(env, (name, value.into()));
        stdin(value: Value) => replace(stdin, Some(value.into()));
        cwd(path: String) => replace(cwd, Some(path));
        timeout(milliseconds: u64) => set(timeout, Some(Duration::from_millis(milliseconds)));
        check() => set(check, true);
        capture_secret() => set(capture, Capture::Secret);
        show_output() => set(show_output, true);
        scratch_file(variable: String, content: Value) => append(scratch_files, (variable, content.into()));
        label(text: String) => replace(label, Some(text));
        owes(follow_up: String) => append(owes, follow_up);
        settles(follow_up: String) => append(settles, follow_up);
        ends_connection() => set(ends_connection, true);
    }

    async fn capture(&mut self, this: This) -> Result<()> {
        // Output that was declared secret stays so, in whichever order the two are called.
        self.edit(&this, |command| {
            if command.capture != Capture::Secret {
                command.capture = Capture::Whole;
            }
        })
    }

    async fn run(&mut self, this: This) -> Answer<wit::Output> {
        let (host, command) = self.ask(&this)?;
        answer(host.run(command.clone()).await.map(Into::into))
    }

    async fn start(&mut self, this: This) -> Result<Resource<CommandJob>> {
        let (host, command) = (self.host()?, self.copy(&this)?);
        let job = self.jobs.start(command, |command| async move { host.run(command).await })?;
        Ok(self.table.push(job)?)
    }

    async fn drop(&mut self, this: This) -> Result<()> {
        self.close(this)
    }
}

impl wit::HostJob for Guest {
    async fn wait(&mut self, job: Resource<CommandJob>) -> Answer<wit::Output> {
        answer(self.table.get(&job)?.wait().await?.map(Into::into))
    }

    async fn drop(&mut self, job: Resource<CommandJob>) -> Result<()> {
        self.close(job)
    }
}
