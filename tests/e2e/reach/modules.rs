//! The module that runs is the one that is named, whatever the caches hold.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use garboard_bed::{
    guests,
    http_server::{HttpServer, Reply, Request},
    registry::Registry,
};
use serde_json::json;

use crate::harness::{Finished, Project, put};

fn push(project: &Project, module: &str, reference: &str) -> [String; 2] {
    let pushed = project.run(&["push", "--json", module, reference]).exits(0).lines().remove(0);
    ["sha256", "pinned"].map(|key| pushed[key].as_str().unwrap().to_owned())
}

fn plan(project: &Project, workflow: &str) -> Finished {
    let with = "with: { stages: [{ name: greet, calls: [{ warn: hello }] }] }";
    project.write("garboard.yaml", format!("name: lab\nworkflows:\n  - {{ {workflow}, {with} }}\n"));
    project.run(&["plan"])
}

fn puppet() -> String {
    guests::build("puppet").unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_warm_cache_refuses_what_a_cold_one_does() {
    let (registry, project) = (Registry::start(false).unwrap(), Project::new(""));
    let site = format!("oci://{}/site", registry.host());
    let [sha256, pinned] = push(&project, &puppet(), &format!("{site}:1.0.0"));
    push(&project, "builtin:steps", &format!("{site}:2.0.0"));
    plan(&project, &format!("use: '{site}:1.0.0', sha256: '{sha256}'")).exits(0).says("hello");
    plan(&project, &format!("use: '{pinned}'")).exits(0).says("hello");

    plan(&project, &format!("use: '{site}:2.0.0', sha256: '{sha256}'")).exits(2).says("is pinned");
    plan(&project, &format!("use: '{site}:3.0.0', sha256: '{sha256}'")).exits(2).says("no such module");
    plan(&project, &format!("use: '{}'", pinned.replace("/site@", "/other@")))
        .exits(2)
        .says("no such module");
}

#[test]
fn a_tag_gets_what_it_requests_only_once_it_is_pinned() {
    let (registry, project) = (Registry::start(false).unwrap(), Project::new(""));
    let tag = format!("oci://{}/site:1", registry.host());
    let [sha256, pinned] = push(&project, &puppet(), &tag);
    plan(&project, &format!("use: '{tag}', allow: requested"))
        .exits(2)
        .says("garboard.yaml:3")
        .says("pin it");
    plan(&project, &format!("use: '{tag}', allow: requested, sha256: '{sha256}'")).exits(0);
    plan(&project, &format!("use: '{pinned}', allow: requested")).exits(0);
    plan(&project, &format!("use: '{tag}', allow: {{ exec: all }}")).exits(0);
}

/// Its /v2/ is open, and all else wants `ops:100%41` or, if `by_token`, the token that this buys.
fn open_registry(by_token: bool) -> HttpServer {
    let (stored, own_url) = (Mutex::new(HashMap::new()), Arc::new(OnceLock::new()));
    let url = own_url.clone();
    let server = HttpServer::start(move |request: &Request| {
        let (url, basic): (&String, _) = (url.wait(), "Basic b3BzOjEwMCU0MQ==");
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let shown = request.header("authorization");
        let (challenge, wanted) = match by_token {
            true => {
                (format!(r#"Bearer scope="a:pull,push", realm="{url}/token",service=bed"#), "Bearer bought")
            }
            false => (r#"Basic realm="bed""#.into(), basic),
        };
        let name = query.split_once("%3A").map_or(path.rsplit([':', '/']).next().unwrap(), |(_, hex)| hex);
        match (request.method.as_str(), path) {
            (_, "/v2/") => Reply::ok("{}"),
            (_, "/token") if shown == Some(basic) && query.ends_with("service=bed") => {
                Reply::ok(r#"{"token":"bought"}"#)
            }
            _ if shown != Some(wanted) => Reply::status(401, "").header("www-authenticate", &challenge),
            ("POST", _) => Reply::status(202, "").header("location", "/v2/site/blobs/uploads/1"),
            ("PUT", _) => {
                stored.lock().unwrap().insert(name.to_owned(), request.body.clone());
                Reply::status(201, "").header("location", path)
            }
            _ => stored.lock().unwrap().get(name).map_or(Reply::status(404, ""), |it| Reply::ok(it.clone())),
        }
    })
    .unwrap();
    own_url.set(server.url("")).unwrap();
    server
}

#[test]
fn a_registry_whose_v2_is_open_gets_the_credentials_when_it_asks() {
    for by_token in [false, true] {
        let (registry, project) = (open_registry(by_token), Project::new(""));
        let host = format!("127.0.0.1:{}", registry.port());
        let reference = format!("oci://{host}/site:1");
        project.run(&["push", &puppet(), &reference]).exits(2).says("docker login");
        let config = json!({ "auths": { &host: { "username": "ops", "password": "100%41" } } });
        put(project.home().join(".docker/config.json"), config.to_string());
        push(&project, &puppet(), &reference);
        plan(&project, &format!("use: '{reference}'")).exits(0).says("hello");
    }
}

/// `edits` make a new module use the file `library`, which is outside its folder and holds `text`.
fn is_built_again(
    language: &str,
    edits: &[(&str, &str, &str)],
    more: &[(&str, &str)],
    (library, text): (&str, &str),
) {
    let project = Project::new("");
    project.run(&["new", "my module", "--lang", language]).exits(0);
    for (file, old, new) in edits {
        let file = format!("my module/{file}");
        let source = project.read(&file);
        assert!(source.contains(old), "{file} lacks {old}");
        project.write(&file, source.replacen(old, new, 1));
    }
    more.iter().for_each(|(file, text)| project.write(file, text));
    // The digest is wrong, so that the module is built and never compiled.
    project.write(
        "garboard.yaml",
        format!("name: lab\nworkflows: [{{ use: ./my module, sha256: {} }}]", "ab".repeat(32)),
    );
    let plan = || project.run_building(&["plan"]);
    project.write(library, text);
    plan().says("building ").says("is pinned");
    plan().never_says("building ");
    project.write(library, format!("{text}\nthis is ( nonsense"));
    plan().says("did not build");
}

#[test]
fn a_c_module_follows_a_header_beside_its_folder() {
    is_built_again(
        "c",
        &[("module.c", "#include", "#include \"../a b/lib.h\"\n#include")],
        &[],
        ("a b/lib.h", ""),
    );
}

#[test]
fn a_typescript_module_follows_a_file_beside_its_folder() {
    let edit = ("src/index.ts", "import ", "import \"../../a b/lib.js\";\nimport ");
    is_built_again("typescript", &[edit], &[], ("a b/lib.js", "export {};"));
}

#[test]
fn a_go_module_follows_a_package_beside_its_folder() {
    let edits = [
        ("go.mod", "require (", "require lib v0.0.0\nreplace lib => ../lib\nrequire ("),
        ("main.go", "import ", "import _ \"lib\"\nimport "),
    ];
    is_built_again("go", &edits, &[("lib/go.mod", "module lib")], ("lib/lib.go", "package lib"));
}

#[test]
fn a_rust_module_follows_a_crate_beside_its_folder() {
    let edit = ("Cargo.toml", "[dependencies]", "[dependencies]\nlib = { path = '../a b' }");
    let manifest = ("a b/Cargo.toml", "[package]\nname = 'lib'\nedition = '2024'");
    is_built_again("rust", &[edit], &[manifest], ("a b/src/lib.rs", ""));
}

#[test]
fn a_python_module_follows_a_file_that_git_ignores() {
    let edit = ("app.py", "\nfrom ", "\nimport made\nfrom ");
    is_built_again("python", &[edit], &[("my module/.gitignore", "made.py")], ("my module/made.py", ""));
}
