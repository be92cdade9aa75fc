//! Well-behaved calls, for a fake host to record. Each answer is printed.

use std::fmt::Debug;

use crate::wit::garboard::workflow::{
    care,
    exec::{self, Command},
    files::{self, File},
    http::Request,
    inventory,
    kubectl::{self, Connection, Manifests, Objects, Pod},
    process, report, reveal, secrets,
    state::Store,
    types::{
        Error,
        Intent::{Change, Observe},
        Secret, Value,
    },
};

fn show(answer: impl Debug) {
    println!("{answer:?}");
}

fn text(text: &str) -> Value {
    Value::Plain(text.into())
}

fn secret(handle: &str) -> Secret {
    Secret { handle: handle.into() }
}

pub fn every_function() -> Result<(), Error> {
    commands();
    files();
    http();
    kubernetes();
    state_and_secrets();
    stage();
    Ok(())
}

fn commands() {
    let command = Command::new("n1", &["tool".into(), "a b".into()], Change);
    command.sudo();
    command.env("TOKEN", &Value::Secret(secret("s1")));
    command.stdin(&text("i"));
    command.cwd("/srv");
    command.timeout(1500);
    command.check();
    command.capture_secret();
    command.capture();
    command.show_output();
    command.scratch_file("CONFIG", &text("c"));
    command.label("the tool");
    command.owes("restart");
    command.settles("reload");
    command.ends_connection();
    show(command.run());
    show(exec::is_owed("n1", "restart"));
    show(exec::owe("n1", "restart"));
    show(exec::settle("n1", "restart"));

    let program = process::program(&["helm".into()], Observe);
    process::with_kubeconfig(&program);
    process::with_ssh_options(&program, "n1", "OPTIONS");
    program.capture();
    let job = program.start();
    show(job.wait());
    show(job.wait());
}

fn files() {
    let file = File::new("n1", "/etc/motd");
    file.sudo();
    file.mode(0o640);
    file.owner("ops");
    file.group("staff");
    file.owes("restart");
    file.hide_diff();
    file.show_diff();
    process::pass_through(&file, &process::program(&["age".into()], Observe));
    show(file.stat());

    let local = File::local("notes");
    show((local.read(), local.read_secret(), local.sha256(), local.entries()));
    show((local.write(&text("w")), local.upload("up"), local.download("down")));
    show((local.make_directory(), local.link("there"), local.remove(true)));
}

fn http() {
    let request = Request::new("PUT", "https://example.com/", Change);
    request.header("accept", &text("a"));
    request.body(&text("b"));
    request.via("n1");
    request.timeout(2000);
    request.follow_redirects();
    request.trust(&text("t"));
    request.insecure();
    request.client_certificate(&text("c"), &text("k"));
    request.capture_secret();
    show(request.send());

    let probe = Request::new("GET", "http://pod:80/", Observe);
    probe.via_pod("ns", "pod");
    probe.discard_body();
    show(probe.start().wait());
}

fn kubernetes() {
    let chosen = Objects::new("apps/v1", "Deployment");
    chosen.namespace("ns");
    chosen.name("web");
    chosen.label_selector("app=web");
    chosen.field_selector("a=b");
    chosen.subresource("scale");
    show(chosen.get());

    let pods = Objects::new("v1", "Pod");
    show((pods.items(), pods.patch("merge", r#"{"a":1}"#), pods.delete(), pods.wait("deleted", 3000)));
    show(pods.patch("merge", "{").map_err(|error| error.code));

    let manifests = Manifests::new(&text("m"));
    manifests.add("n.yaml", &text("n"));
    manifests.add_local("folder");
    manifests.namespace("ns");
    manifests.ignore_field("/spec");
    show((manifests.apply(), kubectl::create(r#"{"b":2}"#, Observe), kubectl::server_info("/livez")));
    let pod = Pod::new("ns", "pod");
    pod.container("main");
    show((pod.evict(), pod.logs(7), pod.command(&["id".into()], Observe).run()));

    let connection = Connection::from_file(&File::new("n1", "admin.conf"));
    connection.via("n2");
    connection.server("https://example.com:6443");
    show((connection.publish(), Connection::from_value(&text("k")).publish()));
}

fn state_and_secrets() {
    show((Store::durable().get("a"), Store::this_run().set("b", Some(&text("v")))));
    show((Store::outputs(None).swap("c", Some(b"o"), None), Store::outputs(Some("other")).keys("d")));
    show((secrets::generate(16, "hex"), secrets::join(&[text("j")]), secrets::transform(&text("t"), "trim")));
    show((secrets::check(&secret("s1")), secrets::fill("[1]"), secrets::merge(&text("d"), "{}")));
    show((secrets::equal(&secret("s1"), &secret("s2")), reveal::text(&secret("s1"))));
}

fn stage() {
    show(inventory::nodes("worker"));
    report::step("working");
    report::progress(1, 2);
    report::note("noted");
    report::warn("warned");
    report::table("title", &["head".into()], &[vec!["cell".into()]]);
    show(report::Wait::new("ready", 5000, 250).again("not yet"));
    show((care::destroy("the disk"), care::disrupt("n1")));
}

/// Each request is answered only once its partner has arrived too.
pub fn overlap() -> Result<(), Error> {
    let [a, b] = ["a", "b"].map(|name| Command::new("n1", &["meet".into(), name.into()], Observe));
    let status = |output: Result<exec::Output, Error>| output.map(|output| output.stderr);
    show(exec::run_all(&[&a, &b]).into_iter().map(status).collect::<Result<Vec<_>, _>>()?);
    let job = a.start();
    show((status(b.run())?, status(job.wait())?));

    let [a, b] = ["meet/a", "meet/b"].map(|path| File::new("n1", path));
    show(files::read_all(&[&a, &b]));
    show(files::write_all(&[(&a, text("1")), (&b, text("2"))]));
    Ok(())
}

pub fn leave_job() -> Result<(), Error> {
    drop(Command::new("n1", &["slow".into()], Change).start());
    Ok(())
}
