//! Modules in a real registry.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use garboard_bed::{
    certificates::{Authority, INNER_NAME},
    guests,
    http_server::{HttpServer, Reply},
    registry::{PASSWORD, Registry, USER},
};
use serde_json::{Value as Json, json};

use crate::harness::{CACHE, Finished, Project, Running, put_with_mode};

/// Each project fetches for itself, and shares only compiled code.
fn run(project: &Project, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
    let compiled = format!("{CACHE}/compiled");
    fs::create_dir_all(&compiled).unwrap();
    fs::create_dir_all(project.path("cache")).unwrap();
    let _ = std::os::unix::fs::symlink(compiled, project.path("cache/compiled"));
    let mut command = project.command(arguments);
    command.env("GARBOARD_CACHE", project.path("cache")).envs(variables.iter().copied());
    Running::start(command).finish()
}

fn push(project: &Project, variables: &[(&str, &str)], reference: &str) -> Finished {
    run(
        project,
        variables,
        &["push", "--json", guests::build("puppet").unwrap().to_str().unwrap(), reference],
    )
}

fn using(reference: &str, pin: Option<&str>) -> Project {
    let pin = pin.map(|pin| format!(", sha256: '{pin}'")).unwrap_or_default();
    let with = "with: { stages: [{ name: greet, calls: [{ warn: hello }] }] }";
    Project::new(&format!("name: lab\nworkflows:\n  - {{ use: '{reference}'{pin}, {with} }}\n"))
}

fn plan(project: &Project) -> Finished {
    run(project, &[], &["plan"])
}

/// The registry, and what `push` printed: the tagged reference, the pin, and the pinned reference.
fn published() -> (Registry, [String; 3]) {
    let registry = Registry::start(false).unwrap();
    let pushed = push(&Project::new(""), &[], &format!("oci://{}/team/puppet:1", registry.host())).exits(0);
    (
        registry,
        ["reference", "sha256", "pinned"].map(|key| pushed.lines()[0][key].as_str().unwrap().to_owned()),
    )
}

#[test]
fn a_pushed_module_has_the_standard_layout_and_works_offline_once_pinned() {
    let (registry, [reference, sha256, pinned]) = published();
    let blob = |digest: &str| fs::read(registry.blob(digest)).unwrap();
    let manifest: Json = serde_json::from_slice(&blob(pinned.split_once('@').unwrap().1)).unwrap();
    let config: Json = serde_json::from_slice(&blob(manifest["config"]["digest"].as_str().unwrap())).unwrap();
    let (wasm, digest) = (fs::read(guests::build("puppet").unwrap()).unwrap(), format!("sha256:{sha256}"));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(
        manifest["layers"],
        json!([{ "mediaType": "application/wasm", "digest": digest, "size": wasm.len() }])
    );
    assert_eq!(
        [&config["architecture"], &config["os"], &config["layerDigests"][0]],
        ["wasm", "wasip2", &digest]
    );
    assert!(config["component"]["exports"].to_string().contains("garboard:workflow/module@"));
    assert!(blob(&digest) == wasm);

    let [by_pin, by_digest, by_tag] =
        [using(&reference, Some(&sha256)), using(&pinned, None), using(&reference, None)];
    for project in [&by_pin, &by_digest] {
        plan(project).exits(0).says("fetching").says("hello").never_says("not pinned");
    }
    plan(&by_tag).exits(0).says("is not pinned").says(&format!("sha256: {sha256}"));
    run(&by_tag, &[], &["inspect", &reference]).exits(0).says(&sha256);
    by_pin.write(&format!("cache/fetched/{sha256}"), "damaged");
    plan(&by_pin).exits(0).says("fetching");

    drop(registry);
    for project in [&by_pin, &by_digest] {
        plan(project).exits(0).says("hello").never_says("fetching");
    }
    plan(&by_tag).exits(1).says("can't be reached").says("works offline");
}

#[test]
fn a_wrong_digest_is_refused_before_compiling() {
    let (registry, [reference, sha256, pinned]) = published();
    let refused = |reference: &str, pin: Option<&str>, why: &str| {
        let project = using(reference, pin);
        let mut command = project.command(&["plan"]);
        command.env("GARBOARD_CACHE", project.path("cache"));
        Running::start(command).finish().exits(2).says("garboard.yaml:3").says(why).never_says("compiling");
        assert!(!project.has("cache/compiled") && !project.has(&format!("cache/fetched/{sha256}")));
    };
    let other = "ab".repeat(32);
    refused(&reference, Some(&other), &format!("its sha256 is {sha256}, but {other} is pinned"));
    refused(&pinned, Some(&other), "is pinned");
    refused(&reference, Some(pinned.rsplit(':').next().unwrap()), "the pin is the manifest's digest");
    refused(&format!("oci://{}/team/puppet@sha256:{other}", registry.host()), None, "has no such module");
    refused(&format!("{reference}0"), None, "has no such module");
    refused("oci://team/puppet:1", None, "names no registry");

    let mut wasm = fs::read(registry.blob(&sha256)).unwrap();
    wasm[100] ^= 1;
    fs::write(registry.blob(&sha256), wasm).unwrap();
    refused(&reference, Some(&sha256), "what the registry sent is not");
}

#[test]
fn dockers_stored_credentials_are_used() {
    let (registry, project) = (Registry::start(true).unwrap(), Project::new(""));
    let (host, folder) = (registry.host(), project.path("docker"));
    let reference = format!("oci://{host}/puppet:1");
    let path = format!("{}:/usr/bin:/bin", folder.display());
    let variables = [("DOCKER_CONFIG", folder.to_str().unwrap()), ("PATH", &path)];
    let with = |config: Json| project.write("docker/config.json", format!("\u{feff}{config}\r\n"));
    let inspect = || run(&project, &variables, &["inspect", &reference]).never_says(PASSWORD);

    push(&project, &[], &reference).exits(2).says("has no credentials").says(&format!("docker login {host}"));
    with(json!({ "auths": { &host: { "username": USER, "password": "mistaken" } } }));
    push(&project, &variables, &reference).exits(2).says("refused access (with the").never_says("mistaken");
    with(json!({ "auths": { &host: { "auth": "cHVibGlzaGVyOm9wZW4tc2VzYW1l" } } }));
    push(&project, &variables, &reference).exits(0);

    with(json!({ "credHelpers": { &host: "bed" } }));
    inspect().exits(2).says("helper that").says("can't be run");
    let answer = json!({ "Username": USER, "Secret": PASSWORD });
    let helper = format!("#!/bin/sh\ntest \"$(cat)\" = {host} && echo '{answer}'\n");
    put_with_mode(folder.join("docker-credential-bed"), 0o755, helper);
    inspect().exits(0);

    with(json!({ "auths": { &host: {} }, "credsStore": "bed" }));
    fs::rename(&folder, project.home().join(".docker")).unwrap();
    let path = format!("{}:/usr/bin:/bin", project.home().join(".docker").display());
    run(&project, &[("PATH", &path)], &["inspect", &reference]).exits(0);
}

#[test]
fn what_is_no_module_or_too_large_is_neither_fetched_nor_pushed() {
    let server = HttpServer::start(|request| {
        let descriptor = |kind: &str, size: u64| json!({ "mediaType": kind, "digest": format!("sha256:{}", "ab".repeat(32)), "size": size });
        let (kind, size) = match request.target.rsplit('/').next().unwrap() {
            "image" => ("application/vnd.oci.image.layer.v1.tar", 10),
            "huge" => ("application/wasm", 1 << 40),
            _ => return Reply::ok("{}"),
        };
        let config = descriptor("application/vnd.wasm.config.v0+json", 2);
        Reply::ok(json!({ "schemaVersion": 2, "config": config, "layers": [descriptor(kind, size)] }).to_string())
    })
    .unwrap();
    let reference = |tag: &str| format!("oci://127.0.0.1:{}/thing:{tag}", server.port());
    plan(&using(&reference("image"), None)).exits(2).says("not a WebAssembly artifact");
    plan(&using(&reference("huge"), None)).exits(2).says("larger than 128 MiB");
    run(&Project::new("text"), &[], &["push", "garboard.yaml", &reference("1")])
        .exits(2)
        .says("not WebAssembly");
    assert!(server.requests().iter().all(|request| !request.target.contains("blobs")));
}

/// The URL of a proxy that leads every CONNECT to one address.
fn proxy_to(target: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let server = TcpStream::connect(&target).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in
                [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
            {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    url
}

#[test]
fn another_registry_is_reached_by_verified_tls_through_the_proxy() {
    let (authority, project) = (Authority::new().unwrap(), Project::new(""));
    let registry = Registry::start_with(false, Some(&authority.server().unwrap())).unwrap();
    let (proxy, reference) = (proxy_to(registry.host()), format!("oci://{INNER_NAME}/puppet:1"));
    project.write("ours.pem", authority.pem());
    project.write("theirs.pem", Authority::new().unwrap().pem());
    let trusting = |file| [("HTTPS_PROXY", proxy.as_str()), ("SSL_CERT_FILE", file)];
    push(&project, &trusting("theirs.pem"), &reference).exits(1).says("certificate");
    // Elsewhere the system's own store decides.
    if cfg!(target_os = "linux") {
        push(&project, &trusting("ours.pem"), &reference).exits(0);
        run(&project, &trusting("ours.pem"), &["inspect", &reference]).exits(0).says("fetching");
    }
}

#[test]
fn plain_http_never_goes_through_a_proxy() {
    let (_registry, [reference, ..]) = published();
    let proxy = HttpServer::start(|_| Reply::status(502, "")).unwrap();
    run(&Project::new(""), &[("HTTP_PROXY", &proxy.url(""))], &["inspect", &reference]).exits(0);
    assert_eq!(proxy.connections(), 0);
}
