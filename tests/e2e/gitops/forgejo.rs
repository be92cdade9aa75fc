//! An organisation on the real Gitea, behind a proxy that can fail a request or hold its answer back.

use std::{
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering},
    },
};

use garboard_bed::{
    certificates::Authority,
    gitea::{Gitea, USER},
    http_server::{HttpServer, Reply, Request},
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::site::git;
use crate::harness::{put, wait_until};

/// The least that the workflow needs, as its docs say.
const SCOPES: [&str; 3] = ["read:user", "write:organization", "write:repository"];

#[derive(Default)]
pub struct State {
    /// Requests whose line holds this get the status 500.
    pub broken: Option<&'static str>,
    /// A request whose line holds this is carried out, and loses its answer once this is unset.
    pub held: Option<&'static str>,
    pub is_holding: bool,
}

pub struct Forgejo {
    pub owner: String,
    pub token: String,
    proxy: HttpServer,
    state: Arc<Mutex<State>>,
}

fn pass_on(shared: &Mutex<State>, owner: &str, request: &Request) -> Reply {
    let line = format!("{} {}", request.method, request.target.replace(owner, "OWNER"));
    if shared.lock().unwrap().broken.is_some_and(|part| line.contains(part)) {
        return Reply::status(500, "");
    }
    let reply = Gitea::shared().forward(request).unwrap();
    let mut state = shared.lock().unwrap();
    if !state.held.is_some_and(|part| line.contains(part)) {
        return reply;
    }
    state.is_holding = true;
    drop(state);
    wait_until(|| !shared.lock().unwrap().is_holding, || "the kill".into());
    Reply::hang_up()
}

impl Forgejo {
    /// With an authority, it speaks TLS.
    pub fn start(authority: Option<&Authority>) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (gitea, owner) = (Gitea::shared(), format!("platform-{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        gitea.api("POST", "orgs", &json!({ "username": owner })).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let (shared, name) = (state.clone(), owner.clone());
        let handler = move |request: &Request| pass_on(&shared, &name, request);
        let proxy = match authority {
            Some(authority) => HttpServer::start_tls(&authority.server().unwrap(), None, handler),
            None => HttpServer::start(handler),
        };
        Self { token: gitea.token(&owner, &SCOPES).unwrap(), owner, proxy: proxy.unwrap(), state }
    }

    /// Revokes the token, and makes another.
    pub fn replace_token(&mut self) {
        Gitea::shared().api("DELETE", &format!("users/{USER}/tokens/{}", self.owner), &Json::Null).unwrap();
        self.token = Gitea::shared().token(&self.owner, &SCOPES).unwrap();
    }

    pub fn url(&self) -> String {
        self.proxy.url("")
    }

    pub fn clone_url(&self, name: &str) -> String {
        format!("{}/{}/{name}.git", self.url(), self.owner)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// `path` starts with the name of one of the owner's repositories.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: &Json) -> Json {
        Gitea::shared().api(method, &format!("repos/{}/{path}", self.owner), body).unwrap()
    }

    /// All pages of `REPOSITORY/pulls` or `REPOSITORY/hooks`, oldest first.
    pub fn list(&self, path: &str) -> Vec<Json> {
        let page = |number| {
            self.api("GET", &format!("{path}?page={number}"), &Json::Null).as_array().unwrap().clone()
        };
        let mut all: Vec<_> = (1..).map(page).take_while(|items| !items.is_empty()).flatten().collect();
        all.sort_by_key(|item| item["id"].as_u64());
        all
    }

    pub fn has(&self, name: &str) -> bool {
        Gitea::shared().git_dir(&self.owner, name).exists()
    }

    /// Runs a git command that only reads, in the server's own copy.
    #[track_caller]
    pub fn read(&self, name: &str, arguments: &[&str]) -> String {
        let folder = Gitea::shared().git_dir(&self.owner, name);
        git(Path::new("/"), &[&["--git-dir", folder.to_str().unwrap()], arguments].concat())
    }

    pub fn file(&self, name: &str, path: &str) -> String {
        self.read(name, &["show", &format!("main:{path}")])
    }

    pub fn paths(&self, name: &str) -> String {
        self.read(name, &["ls-tree", "-r", "--name-only", "main"])
    }

    /// Every branch of both repositories, with its commit.
    pub fn heads(&self) -> [Option<String>; 2] {
        ["fleet", "apps"].map(|name| self.has(name).then(|| self.read(name, &["for-each-ref", "refs/heads"])))
    }

    pub fn checkout(&self, name: &str) -> TempDir {
        let folder = TempDir::new().unwrap();
        git(folder.path(), &["clone", "-q", &Gitea::shared().clone_url(&self.owner, name), "."]);
        folder
    }

    /// A person's commit to a branch. The repository is made if it is missing.
    pub fn commit(&self, name: &str, branch: &str, files: &[(&str, &str)]) {
        if !self.has(name) {
            let repository = json!({ "name": name, "private": true, "default_branch": "main" });
            Gitea::shared().api("POST", &format!("orgs/{}/repos", self.owner), &repository).unwrap();
        }
        let folder = self.checkout(name);
        if branch != "main" {
            git(folder.path(), &["switch", "-q", branch]);
        }
        for (path, content) in files {
            put(folder.path().join(path), content);
        }
        git(folder.path(), &["add", "."]);
        git(folder.path(), &["commit", "-qm", "Edit"]);
        git(folder.path(), &["push", "-q", "origin", &format!("HEAD:refs/heads/{branch}")]);
    }

    /// Opens a pull request from a branch of the user's own fork.
    pub fn propose_from_a_fork(&self, name: &str, branch: &str) {
        self.api("POST", &format!("{name}/forks"), &json!({ "name": self.owner }));
        let file = json!({ "content": "", "new_branch": branch });
        Gitea::shared().api("POST", &format!("repos/{USER}/{}/contents/theirs", self.owner), &file).unwrap();
        let request = json!({ "head": format!("{USER}:{branch}"), "base": "main", "title": "Theirs" });
        self.api("POST", &format!("{name}/pulls"), &request);
    }

    /// Squashes the newest pull request into main, and keeps its branch. Gitea refuses while it checks for conflicts.
    pub fn merge(&self, name: &str) {
        let number = self.list(&format!("{name}/pulls")).pop().unwrap()["number"].take();
        let path = format!("repos/{}/{name}/pulls/{number}/merge", self.owner);
        let merge = || Gitea::shared().api("POST", &path, &json!({ "Do": "squash" }));
        wait_until(|| merge().is_ok(), || format!("{:?}", merge()));
    }
}
