//! The real world.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use garboard_effect::{Answer, Attributes, Code, Dialer, Exchange, Metadata, OrCode, Place, Result, Route};
use garboard_environment::SecretSource;
use garboard_gate::{
    Execution, GrantedPath, KubeRequest, LocalPath, Mode, OPERATOR, Published, RunGate, World, WriteContent,
};
use garboard_shell::{Cause, Edit, Exit, Invocation, Look, Note, Recovered, Seen};
use garboard_state::Storage;

use crate::cluster::ClusterAccess;
use crate::fleet::Fleet;
use crate::{filter, local_files, pod, recordings};

impl Fleet {
    /// A gate whose effects land on these nodes. `command_line` is kept in the journal.
    pub fn gate(self: &Arc<Self>, mode: Mode, command_line: Vec<String>) -> Arc<RunGate> {
        let world = Live { cluster: ClusterAccess::new(self.clone()), fleet: self.clone() };
        RunGate::new(self.context.clone(), Arc::new(world), mode, command_line)
    }
}

struct Live {
    fleet: Arc<Fleet>,
    cluster: ClusterAccess,
}

impl Live {
    /// Fixes the program before the guest's variables and folder can sway the search for it, and
    /// keeps the operator's declared secrets out of what it inherits.
    fn confine_program(&self, invocation: &mut Invocation) -> Result<()> {
        let environment = self.fleet.environment();
        if let Some(program) = invocation.argv.first_mut() {
            *program = find_program(program, &environment.folder)?.to_string_lossy().into_owned();
        }
        for source in environment.secrets.values() {
            if let SecretSource::Env(variable) = source
                && invocation.env.iter().all(|(name, _)| name != variable)
            {
                invocation.env.push((variable.clone(), Vec::new()));
            }
        }
        Ok(())
    }
}

fn second_handle(file: &File) -> Result<File> {
    file.try_clone().or_code(Code::Failed, "using a temporary file")
}

fn find_program(name: &str, folder: &Path) -> Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> =
        if name.contains('/') { vec![folder.into()] } else { std::env::split_paths(&path).collect() };
    let is_program =
        |path: &PathBuf| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let found =
        folders.iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join(name)).find(is_program);
    found.ok_or_else(|| {
        Code::NotFound
            .with(format!("this machine has no program {name}; install it, or add its folder to PATH"))
    })
}

#[async_trait]
impl World for Live {
    async fn recover(&self, node: &str, claim: bool) -> Result<Recovered> {
        let on_wait = |change: &str| {
            let text = format!("waiting for a change that an earlier run started: {change}");
            self.fleet.context.outlet.note(Some(node), format!("{text}\n`garboard cancel` would end it"));
        };
        self.fleet.shell(node)?.recover(claim, &on_wait).await
    }

    async fn forget(&self, node: &str, ids: &[String]) -> Result<()> {
        self.fleet.shell(node)?.forget(ids).await
    }

    async fn owe(&self, node: &str, follow_up: &str, cause: &Cause) -> Result<()> {
        self.fleet.shell(node)?.owe(follow_up, cause).await
    }

    async fn settle(&self, node: &str, follow_up: &str) -> Result<()> {
        self.fleet.shell(node)?.settle(follow_up).await
    }

    async fn home(&self, node: &str) -> Result<String> {
        self.fleet.shell(node)?.home().await
    }

    async fn run(&self, execution: Execution, note: Option<Note>) -> Result<Exit> {
        let mut invocation = execution.invocation;
        let mut loan = None;
        let machine = match &execution.place {
            Place::Node(node) => node,
            Place::Pod { namespace, pod, container } => {
                return pod::run(
                    &*self.cluster.get().await?,
                    namespace,
                    pod,
                    container.as_deref(),
                    invocation,
                )
                .await;
            }
            Place::Operator => {
                self.confine_program(&mut invocation)?;
                if execution.with_kubeconfig {
                    let loan = loan.insert(self.cluster.get().await?.lend().await?);
                    invocation
                        .env
                        .push(("KUBECONFIG".into(), loan.path().as_os_str().as_encoded_bytes().into()));
                }
                for (variable, node) in execution.ssh_options {
                    let options = self.fleet.ssh(&node)?.openssh_args()?;
                    invocation.env.push((variable, options.join(" ").into()));
                }
                OPERATOR
            }
        };
        let shell = self.fleet.shell(machine)?;
        match note {
            Some(note) => shell.change(&note, &invocation, execution.ends_connection).await,
            None => shell.observe(&invocation).await,
        }
    }

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>> {
        match granted {
            GrantedPath::Node { node, path, sudo } => self.fleet.shell(node)?.look(path, *sudo, look).await,
            GrantedPath::Local(path) => local_files::look(path, look).await,
        }
    }

    async fn resolve(&self, node: &str, path: &str, sudo: bool) -> Result<String> {
        self.fleet.shell(node)?.resolve(path, sudo).await
    }

    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>> {
        match granted {
            GrantedPath::Node { node, path, sudo } => self.fleet.shell(node)?.entries(path, *sudo).await,
            GrantedPath::Local(path) => local_files::entries(path).await,
        }
    }

    async fn edit(
        &self,
        note: &Note,
        granted: &GrantedPath,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        match granted {
            GrantedPath::Node { node, path, sudo } => {
                self.fleet.shell(node)?.edit(note, path, *sudo, attributes, edit).await
            }
            GrantedPath::Local(path) => local_files::edit(path, attributes.mode, edit).await,
        }
    }

    async fn download(&self, from: &GrantedPath, to: &LocalPath, filter: Option<Invocation>) -> Result<()> {
        let GrantedPath::Node { node, path, sudo } = from else {
            return Err(Code::Invalid.with("only a file on a node can be downloaded"));
        };
        let (replacement, file) = local_files::Replacement::begin(to, 0o600)?;
        let shell = self.fleet.shell(node)?;
        match filter {
            None => shell.download(path, *sudo, file).await?,
            Some(mut program) => {
                self.confine_program(&mut program)?;
                let between = filter::nameless()?;
                shell.download(path, *sudo, second_handle(&between)?).await?;
                filter::run(program, &self.fleet.environment().folder, between, file).await?;
            }
        }
        replacement.commit().await
    }

    async fn filtered(&self, source: &LocalPath, mut program: Invocation) -> Result<(File, Seen)> {
        self.confine_program(&mut program)?;
        let (input, output) = (local_files::open(source)?, filter::nameless()?);
        filter::run(program, &self.fleet.environment().folder, input, second_handle(&output)?).await?;
        let seen = local_files::describe(second_handle(&output)?).await?;
        Ok((output, seen))
    }

    fn upload_of(&self, source: &LocalPath, existing: Option<Metadata>) -> Result<Edit> {
        Ok(Edit::Upload { file: local_files::open(source)?, existing })
    }

    fn publish(&self, connection: Published) {
        self.cluster.publish(connection);
    }

    async fn kube(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer> {
        self.cluster.request(request, body_limit).await
    }

    async fn context_namespace(&self) -> Result<Option<(String, String)>> {
        Ok(self.cluster.get().await?.context_namespace())
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        let dialer: Option<Arc<dyn Dialer>> = match route {
            Route::Host => None,
            Route::Node(node) => Some(self.fleet.link(node)?),
            Route::Pod { namespace, pod } => Some(self.cluster.get().await?.pod_dialer(namespace, pod)),
        };
        garboard_net::http::send(Exchange { dialer, ..exchange }).await
    }

    fn storage(&self) -> Result<Storage> {
        self.fleet.storage()
    }

    fn save_recording(&self, folder: &Path, write: WriteContent<'_>) -> Result<()> {
        recordings::save(folder, write)
    }

    async fn cancel(&self, node: &str) -> Result<()> {
        self.fleet.shell(node)?.cancel(Some(self.fleet.context.run_id.as_str())).await.map(drop)
    }

    fn disconnect(&self, node: &str) {
        self.fleet.disconnect(node);
    }

    async fn close(&self) {
        self.fleet.close().await;
    }
}
