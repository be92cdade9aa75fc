//! Forgejo, git, sops and OpenBao as facts of the kit's world.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Call, HttpCall, HttpReply, Reply, World},
};

pub const API: &str = "https://git.test/api/v1";
pub const RECIPIENT: &str = "age1rf54jyauhzrk8jmmwd0fz2lydd5lq4v2ykwy8m6gatfce2xd8qcss02mld";

pub fn fact(world: &World, name: &str) -> Json {
    world.facts.get(name).cloned().unwrap_or_default()
}

pub fn set<'a>(world: &'a mut World, name: &str) -> &'a mut Json {
    world.facts.entry(name.into()).or_default()
}

/// A repository is a fact: its branches, each a list of commits, each a map of files.
fn repository(call: &Call) -> String {
    call.argv[2].rsplit('/').next().unwrap().replace(".git", "")
}

/// The Flux repository's files, on its branch.
pub fn files(world: &World) -> Json {
    json::items(&fact(world, "fleet")["main"]).last().cloned().unwrap()
}

/// Somebody else's commit to that branch.
pub fn commit(world: &mut World, written: &[(&str, &str)]) {
    let mut files = files(world);
    written.iter().for_each(|(path, text)| files[path] = (*text).into());
    set(world, "fleet")["main"].as_array_mut().unwrap().push(files);
}

fn read(call: &mut Call) -> Reply {
    let branches = fact(call.world, &repository(call));
    let list = |names: Vec<&String>| names.iter().map(|name| format!("{name}\0")).collect::<String>() + "\0";
    let mut output = list(branches.as_object().unwrap().keys().collect());
    if let Some(commits) = branches[&call.argv[3]].as_array() {
        let files = commits.last().unwrap().as_object().unwrap();
        output += &format!("{}\0\0{}\0", commits.len(), list(files.keys().collect()));
        for path in call.stdin.lines() {
            output += &match files.get(path).and_then(Json::as_str) {
                Some(text) => format!("blob {}\n{text}\n", text.len()),
                None => format!("{path} missing\n"),
            };
        }
    }
    Reply::out(output)
}

fn push(call: &mut Call) -> Reply {
    let name = repository(call);
    let branches = set(call.world, &name);
    let mut commits = branches[&call.argv[4]].as_array().cloned().unwrap_or_default();
    assert!(call.argv[3] == call.argv[4] || branches[&call.argv[3]].is_null(), "not a fast-forward");
    let (mut files, mut rest) = (commits.last().cloned().unwrap_or(json!({})), call.stdin.as_str());
    let mut path = None;
    while let Some((line, after)) = rest.split_once('\n') {
        rest = after;
        if let Some(size) = line.strip_prefix("data ") {
            let content;
            (content, rest) = rest.split_at(size.parse().unwrap());
            path.take().into_iter().for_each(|path: &str| files[path] = content.into());
        } else if line.starts_with("D ") {
            files.as_object_mut().unwrap().remove(line.split('"').nth(1).unwrap());
        } else {
            path = line.split('"').nth(1);
        }
    }
    commits.push(files);
    branches[&call.argv[3]] = commits.into();
    Reply::ok()
}

fn forgejo(call: &mut HttpCall) -> HttpReply {
    let path = &call.url[API.len() + 1..];
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut body = call.body.parse::<Json>().unwrap_or_default();
    let answer = match (call.method, &path.split('/').collect::<Vec<_>>()[..]) {
        ("GET", ["user"]) => json!({ "login": "ops" }),
        ("POST", ["user", "repos"]) => {
            assert!(call.world.facts.insert(body["name"].as_str().unwrap().into(), json!({})).is_none());
            body
        }
        (_, ["repos", _, name, ..]) if fact(call.world, name).is_null() => return HttpReply::new(404, ""),
        ("GET", ["repos", _, _]) => json!({}),
        ("GET", ["repos", _, name, list]) => {
            let only = fact(call.world, &format!("{name} {list}"));
            Some(only).into_iter().filter(|it| !it.is_null() && query.ends_with("page=1")).collect()
        }
        ("GET", ["repos", _, name, "hooks", "1"]) => fact(call.world, &format!("{name} hooks")),
        ("POST", ["repos", _, name, list]) => {
            body["id"] = 1.into();
            if *list == "pulls" {
                let (head, base) = (json!({ "ref": body["head"] }), json!({ "ref": body["base"] }));
                body = json!({ "head": head, "base": base, "html_url": format!("{name}/pulls/1") });
            }
            assert!(call.world.facts.insert(format!("{name} {list}"), body.clone()).is_none(), "doubled");
            body
        }
        other => panic!("{other:?}"),
    };
    HttpReply::new(200, answer.to_string())
}

fn with_token(call: &mut Call) -> Reply {
    let (token, input) = call.stdin.split_once('\n').unwrap();
    let server = set(call.world, "bao");
    if server["material"]["root_token"] != token {
        return Reply::fail(2, "Code: 403. Errors:\n\n* permission denied");
    }
    match call.argv[4..].iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["secrets", "list", _] => return Reply::out(server["mounts"].to_string()),
        ["secrets", "enable", ..] => {
            server["mounts"]["secret/"] = json!({ "type": "kv", "options": { "version": "2" } })
        }
        ["read", _, path] if server[path].is_null() => return Reply::fail(2, "No value found at it"),
        ["read", _, path] => return Reply::out(json!({ "data": server[path] }).to_string()),
        ["write", _, path, "-"] => server[path] = input.parse().unwrap(),
        ref other => panic!("{other:?}"),
    }
    Reply::ok()
}

fn openbao(bed: &mut Bed) {
    bed.on_pod(["bao", "status"], |call| {
        let server = fact(call.world, "bao");
        let sealed = server["given"].as_object().map_or(0, |given| given.len()) < 3;
        let status = json!({ "initialized": !server.is_null(), "sealed": sealed, "t": 3 });
        Reply::out(status.to_string()).status(if sealed { 2 } else { 0 })
    });
    bed.on_label("initialise OpenBao", |call| {
        let keys = [(); 5].map(|()| call.world.random(44));
        let material = json!({ "unseal_keys_b64": keys, "root_token": call.world.random(26) });
        assert!(fact(call.world, "bao").is_null(), "initialised twice");
        *set(call.world, "bao") = json!({ "material": material, "mounts": {} });
        *set(call.world, "kept") = material;
        Reply::ok()
    });
    bed.on_label("look for init's output", |call| {
        Reply::out(if fact(call.world, "kept").is_null() { "nothing" } else { "keys" })
    });
    bed.on_pod(["cat"], |call| Reply::out(fact(call.world, "kept").to_string()));
    bed.on_label("remove init's output", |call| {
        let kept = call.world.facts.remove("kept").unwrap();
        assert!(call.world.operator.text("keys.yaml").unwrap().contains(&kept.to_string()), "keys lost");
        Reply::ok()
    });
    bed.on_pod(["bao", "write"], |call| {
        let (key, server) = (call.stdin.parse::<Json>().unwrap()["key"].clone(), set(call.world, "bao"));
        let index =
            server["material"]["unseal_keys_b64"].as_array().unwrap().iter().position(|it| *it == key);
        server["given"][index.unwrap().to_string()] = true.into();
        Reply::ok()
    });
    bed.on_pod(["sh", "-c"], with_token);
}

pub fn install(bed: &mut Bed) {
    for program in ["git", "sops"] {
        bed.on_program([program], |_| Reply::ok());
    }
    bed.on_program(["age-keygen"], |_| Reply::out(RECIPIENT));
    // The text stays readable, so that a sweep can tell where random tokens stand.
    bed.on_label("sops encrypt", |call| {
        let sops = json!({ "age": [{ "recipient": call.option("--age") }], "mac": "ENC[]" });
        Reply::out(json!({ "plain": call.stdin.parse::<Json>().unwrap(), "sops": sops }).to_string())
    });
    bed.on_label("sops decrypt", |call| {
        let file = call.stdin.parse::<Json>().unwrap();
        Reply::out(file.get("plain").unwrap_or(&file["sops"]["plain"]).to_string())
    });
    bed.on_label("read a branch", read);
    bed.on_label("push a commit", push);
    bed.on_label("look at a branch", |call| {
        let commits = json::items(&fact(call.world, &repository(call))["main"]).len();
        Reply::out(format!("{commits}\trefs/heads/main"))
    });
    bed.on_http("GET", API, forgejo);
    bed.on_http("POST", API, forgejo);
    openbao(bed);
}

/// Merges the repository's pull request, if it has one.
pub fn merge(world: &mut World, name: &str) {
    if let Some(request) = world.facts.remove(&format!("{name} pulls")) {
        let branches = set(world, name);
        branches["main"] = branches[request["head"]["ref"].as_str().unwrap()].clone();
    }
}
