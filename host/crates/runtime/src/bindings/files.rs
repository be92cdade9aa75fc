//! Files.

use garboard_effect::{File, FileChange, Metadata};
use wasmtime::Result;

use super::{
    Answer, WitError, answer, answers,
    wit::{
        files as wit,
        types::{Secret, Value},
    },
};
use crate::{
    guest::{Guest, Handle},
    held::Held,
};

type This = Handle<File>;

impl From<Metadata> for wit::Metadata {
    fn from(Metadata { kind, size, mode, owner, group, target, .. }: Metadata) -> Self {
        Self { kind: kind.to_string(), size, mode, owner, group, target }
    }
}

impl Guest {
    async fn change_file(&mut self, file: This, change: FileChange) -> Answer<bool> {
        let (host, file) = self.ask(&file)?;
        answer(host.change_file(file, change).await)
    }
}

impl wit::Host for Guest {
    async fn read_all(&mut self, files: Vec<This>) -> Result<Vec<Result<Option<Vec<u8>>, WitError>>> {
        let (host, files) = (&self.host()?, self.copy_all(&files)?);
        Ok(answers(self.jobs.all(files, |file| async move { host.read(&file).await }).await?))
    }

    async fn write_all(&mut self, writes: Vec<(This, Value)>) -> Result<Vec<Result<bool, WitError>>> {
        let (files, contents): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        let host = &self.host()?;
        let mut writes = Vec::new();
        for (Held { value: file, charge }, content) in self.copy_all(&files)?.into_iter().zip(contents) {
            writes.push(Held { value: (file, FileChange::Write(content.into())), charge });
        }
        let write = |(file, change)| async move { host.change_file(&file, change).await };
        Ok(answers(self.jobs.all(writes, write).await?))
    }
}

impl wit::HostFile for Guest {
    async fn new(&mut self, node: String, path: String) -> Result<This> {
        self.open(node.len() + path.len(), File { node: Some(node), path, ..File::default() })
    }

    async fn local(&mut self, path: String) -> Result<This> {
        self.open(path.len(), File { node: None, path, ..File::default() })
    }

    setters! {
        File;
        sudo() => set(sudo, true);
        mode(bits: u32) => set(attributes.mode, Some(bits));
        owner(user: String) => replace(attributes.owner, Some(user));
        group(group: String) => replace(attributes.group, Some(group));
        owes(follow_up: String) => append(owes, follow_up);
        hide_diff() => set(hide_diff, true);
        show_diff() => set(show_diff, true);
    }

    async fn stat(&mut self, this: This) -> Answer<Option<wit::Metadata>> {
        let (host, file) = self.ask(&this)?;
        answer(host.stat(file).await.map(|found| found.map(Into::into)))
    }

    async fn read(&mut self, this: This) -> Answer<Option<Vec<u8>>> {
        let (host, file) = self.ask(&this)?;
        answer(host.read(file).await)
    }

    async fn read_secret(&mut self, this: This) -> Answer<Option<Secret>> {
        let (host, file) = self.ask(&this)?;
        answer(host.read_secret(file).await.map(|found| found.map(Into::into)))
    }

    async fn sha256(&mut self, this: This) -> Answer<Option<String>> {
        let (host, file) = self.ask(&this)?;
        answer(host.sha256(file).await)
    }

    async fn entries(&mut self, this: This) -> Answer<Option<Vec<String>>> {
        let (host, file) = self.ask(&this)?;
        answer(host.entries(file).await)
    }

    async fn write(&mut self, this: This, content: Value) -> Answer<bool> {
        self.change_file(this, FileChange::Write(content.into())).await
    }

    async fn upload(&mut self, this: This, local_path: String) -> Answer<bool> {
        self.change_file(this, FileChange::Upload { local_path }).await
    }

    async fn download(&mut self, this: This, local_path: String) -> Answer<bool> {
        self.change_file(this, FileChange::Download { local_path }).await
    }

    async fn make_directory(&mut self, this: This) -> Answer<bool> {
        self.change_file(this, FileChange::MakeDirectory).await
    }

    async fn link(&mut self, this: This, target: String) -> Answer<bool> {
        self.change_file(this, FileChange::Link { target }).await
    }

    async fn remove(&mut self, this: This, recursive: bool) -> Answer<bool> {
        self.change_file(this, FileChange::Remove { recursive }).await
    }

    async fn drop(&mut self, this: This) -> Result<()> {
        self.close(this)
    }
}
