//! A stand-in for Forgejo's API, in front of the real `git http-backend`.
//!
//! Pages hold two items at most, as a server's `MAX_RESPONSE_ITEMS` may decide. Unknown fields are refused.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::http_server::{HttpServer, Reply, Request};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::site::{fed, git};
use crate::harness::{put, wait_until};

pub const TOKEN: &str = "3f9c1b7e5a2d4c6f8e0b9a7d5c3e1f2a4b6c8d0e";

#[derive(Default)]
pub struct State {
    /// By `REPOSITORY/pulls` and `REPOSITORY/hooks`.
    pub lists: BTreeMap<String, Vec<Json>>,
    /// Requests whose line holds this get the status 500.
    pub broken: Option<&'static str>,
    /// A request whose line holds this is carried out, and loses its answer once this is unset.
    pub held: Option<&'static str>,
    pub is_holding: bool,
}

pub struct Forgejo {
    server: HttpServer,
    folder: TempDir,
    state: Arc<Mutex<State>>,
}

fn answer(status: u16, body: &Json) -> Reply {
    Reply::status(status, body.to_string()).header("content-type", "application/json")
}

fn error(status: u16, message: &str) -> Reply {
    answer(status, &json!({ "message": message, "url": "/api/swagger" }))
}

fn backend(folder: &Path, request: &Request, path: &str, query: &str) -> Reply {
    let login = request.header("authorization").and_then(|header| header.strip_prefix("Basic "));
    let login = login.and_then(|login| BASE64_STANDARD.decode(login).ok()).unwrap_or_default();
    if !login.ends_with(format!(":{TOKEN}").as_bytes()) {
        return Reply::status(401, "Unauthorized").header("www-authenticate", "Basic realm=\"Forgejo\"");
    }
    let mut command = Command::new("git");
    command.arg("http-backend").env("GIT_PROJECT_ROOT", folder).env("GIT_HTTP_EXPORT_ALL", "1");
    command.envs([("REQUEST_METHOD", request.method.as_str()), ("PATH_INFO", path), ("QUERY_STRING", query)]);
    command.env("REMOTE_USER", "robot");
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        command.envs(request.header(header).map(|value| (variable, value)));
    }
    let output = fed(&mut command, &request.body).stdout;
    let (head, body) = output.split_at(output.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4);
    let headers: BTreeMap<_, _> =
        str::from_utf8(head).unwrap().lines().filter_map(|it| it.split_once(": ")).collect();
    let status = headers.get("Status").map_or(200, |status| status[..3].parse().unwrap());
    headers.iter().fold(Reply::status(status, body), |reply, (name, value)| reply.header(name, value))
}

/// A hook as the server stores it: an edit resets what it leaves out.
fn hook(id: usize, body: &Json) -> Json {
    let mut events = body["events"].as_array().cloned().unwrap_or(vec![json!("push")]);
    if events.contains(&json!("pull_request")) {
        events.extend(["assign", "label", "comment", "sync"].map(|it| json!(format!("pull_request_{it}"))));
    }
    let text = |key: &str| body[key].as_str().unwrap_or_default();
    json!({
        "id": id, "config": body["config"], "events": events, "active": body["active"] == true,
        "branch_filter": text("branch_filter"), "authorization_header": text("authorization_header"),
    })
}

fn api(folder: &Path, state: &mut State, request: &Request, path: &str, query: &str) -> Reply {
    if request.header("authorization") != Some(&format!("token {TOKEN}")) {
        return error(401, "access token does not exist");
    }
    let body: Json = serde_json::from_slice(&request.body).unwrap_or_default();
    let only = |fields: &str| {
        body.as_object().is_some_and(|it| it.keys().all(|key| fields.split(' ').any(|it| it == key)))
    };
    let bare = |name: &str| folder.join(format!("platform/{name}.git"));
    let steps: Vec<_> = path.split('/').collect();
    let (name, rest) = match (request.method.as_str(), &steps[..]) {
        ("GET", ["user"]) => return answer(200, &json!({ "id": 1, "login": "robot" })),
        ("POST", ["orgs", "platform", "repos"])
            if only("name private default_branch auto_init description") =>
        {
            let (name, branch) = (body["name"].as_str().unwrap(), body["default_branch"].as_str().unwrap());
            if bare(name).exists() {
                return error(409, "The repository with the same name already exists.");
            }
            git(folder, &["init", "-q", "--bare", "-b", branch, bare(name).to_str().unwrap()]);
            return answer(201, &json!({ "name": name, "empty": true }));
        }
        (_, ["repos", "platform", name, rest @ ..]) if bare(name).exists() => (*name, rest),
        _ => return error(404, "The target couldn't be found."),
    };
    let list = state.lists.entry(format!("{name}/{}", rest.first().unwrap_or(&""))).or_default();
    let number = list.len() + 1;
    match (request.method.as_str(), rest) {
        ("GET", []) => answer(200, &json!({ "name": name })),
        ("GET", ["pulls" | "hooks"]) => {
            let query: BTreeMap<_, _> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
            let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
            let shown = list.iter().filter(|it| it["state"].as_str() == query.get("state").copied());
            answer(200, &shown.skip(2 * (page - 1)).take(2).cloned().collect())
        }
        ("POST", ["pulls"]) if only("head base title body") => {
            if git(&bare(name), &["branch", "--list", body["head"].as_str().unwrap()]).is_empty() {
                return error(404, "The target couldn't be found.");
            }
            if list.iter().any(|it| it["state"] == "open" && it["head"]["ref"] == body["head"]) {
                return error(409, "pull request already exists for these targets");
            }
            let side = |key: &str| json!({ "ref": body[key], "repo_id": 1 });
            let address =
                format!("http://{}/platform/{name}/pulls/{number}", request.header("host").unwrap());
            list.push(
                json!({ "state": "open", "head": side("head"), "base": side("base"), "html_url": address }),
            );
            answer(201, &list[number - 1])
        }
        ("POST", ["hooks"]) if only("type config events active branch_filter authorization_header") => {
            if !matches!(body["type"].as_str(), Some("forgejo" | "gitea"))
                || body["config"]["content_type"].is_null()
            {
                return error(422, "Invalid hook type, or missing config option");
            }
            list.push(hook(number, &body));
            answer(201, &list[number - 1])
        }
        (method, ["hooks", id]) => {
            let id = id.parse().unwrap();
            let Some(old) = list.iter_mut().find(|it| it["id"] == id) else {
                return error(404, "no such hook");
            };
            match method {
                "GET" => {}
                "PATCH" if only("config events active branch_filter authorization_header") => {
                    *old = hook(id, &body)
                }
                _ => return error(422, "the stand-in doesn't know this request or one of its fields"),
            }
            answer(200, old)
        }
        _ => error(422, "the stand-in doesn't know this request or one of its fields"),
    }
}

impl Forgejo {
    pub fn start() -> Self {
        let (folder, state) = (TempDir::new().unwrap(), Arc::<Mutex<State>>::default());
        let (root, shared) = (folder.path().to_owned(), state.clone());
        let server = HttpServer::start(move |request| {
            let mut state = shared.lock().unwrap();
            let line = format!("{} {}", request.method, request.target);
            if state.broken.is_some_and(|part| line.contains(part)) {
                return error(500, "");
            }
            let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
            let reply = match path.strip_prefix("/api/v1/") {
                Some(path) => api(&root, &mut state, request, path, query),
                None => backend(&root, request, path, query),
            };
            if !state.held.is_some_and(|part| line.contains(part)) {
                return reply;
            }
            state.is_holding = true;
            drop(state);
            wait_until(|| !shared.lock().unwrap().is_holding, || "the kill".into());
            Reply::hang_up()
        });
        Self { server: server.unwrap(), folder, state }
    }

    pub fn url(&self) -> String {
        self.server.url("")
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn list(&self, key: &str) -> Vec<Json> {
        self.state().lists.get(key).cloned().unwrap_or_default()
    }

    pub fn bare(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("platform/{name}.git"))
    }

    pub fn file(&self, name: &str, path: &str) -> String {
        git(&self.bare(name), &["show", &format!("main:{path}")])
    }

    pub fn paths(&self, name: &str) -> String {
        git(&self.bare(name), &["ls-tree", "-r", "--name-only", "main"])
    }

    /// Every branch of both repositories, with its commit.
    pub fn heads(&self) -> [Option<String>; 2] {
        ["fleet", "apps"]
            .map(|name| self.bare(name).exists().then(|| git(&self.bare(name), &["for-each-ref"])))
    }

    pub fn checkout(&self, name: &str) -> TempDir {
        let folder = TempDir::new().unwrap();
        git(folder.path(), &["clone", "-q", self.bare(name).to_str().unwrap(), "."]);
        folder
    }

    /// A person's commit to a branch. The repository is made if it is missing.
    pub fn commit(&self, name: &str, branch: &str, files: &[(&str, &str)]) {
        git(self.folder.path(), &["init", "-q", "--bare", "-b", "main", self.bare(name).to_str().unwrap()]);
        let folder = self.checkout(name);
        if branch != "main" {
            git(folder.path(), &["switch", "-q", branch]);
        }
        for (path, content) in files {
            put(folder.path().join(path), content);
        }
        git(folder.path(), &["add", "."]);
        git(folder.path(), &["commit", "-qm", "Edit"]);
        git(folder.path(), &["push", "-q", "origin", &format!("HEAD:{branch}")]);
    }

    /// Squashes the newest pull request into main, and keeps its branch.
    pub fn merge(&self, name: &str) {
        let mut state = self.state();
        let request = state.lists.get_mut(&format!("{name}/pulls")).unwrap().last_mut().unwrap();
        let (folder, head) = (self.checkout(name), request["head"]["ref"].as_str().unwrap());
        git(folder.path(), &["merge", "-q", "--squash", &format!("origin/{head}")]);
        git(folder.path(), &["commit", "-qm", "Merge"]);
        git(folder.path(), &["push", "-q"]);
        request["state"] = "closed".into();
    }
}
