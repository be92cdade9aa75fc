use garboard_sdk::{json::text, kubectl::Connection, prelude::*};

use crate::{Settings, code, say};

pub fn kubectl(node: &Node, settings: &Settings) -> Result<()> {
    let (namespace, kubeconfig) = (&settings.namespace, File::local("local/kubeconfig"));
    let by_value = || kubeconfig.read_secret()?.context("it is missing").map(Connection::from_value);
    by_value()?.server(&settings.open).publish()?;
    say("connection.from-value connection.server connection.publish", code(kubectl::server_info("/livez")));
    by_value()?.via(&inventory::first("closed")?).publish()?;
    say("connection.via", code(kubectl::server_info("/livez")));
    Connection::from_file(kubeconfig).publish()?;
    say("connection.from-file server-info", kubectl::server_info("/livez")?);

    kubectl::apply(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } }))?;
    let map = |name: &str, colour: &str| {
        let yaml = "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: NAME, labels: { of: NAME } }\ndata: { colour: HUE }";
        kubectl::manifests(yaml.replace("NAME", name).replace("HUE", colour)).namespace(namespace)
    };
    let applied =
        format!("{} {} {}", map("a", "red").apply()?, map("a", "red").apply()?, map("b", "red").apply()?);
    say("manifests manifests.namespace manifests.apply", applied);
    let green =
        kubectl::local_manifests(["local/manifests"]).namespace(namespace).ignore_fields(["/data/colour"]);
    let applied = format!("{} {}", green.apply()?, code(green.add("bad.yaml", "[").apply()));
    say("manifests.add manifests.add-local manifests.ignore-field", applied);
    let echo = node.observe(["echo", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"]);
    let printed = kubectl::manifests("").namespace(namespace).add_output("echo", echo);
    printed.preview(&printed)?;
    let seen =
        format!("{} {}", printed.identities()?[0].name, kubectl::manifests("").apply_as("none")?.count);
    say("manifests.add-output manifests.identities manifests.preview manifests.apply-as", seen);

    let maps = kubectl::objects("v1", "ConfigMap").namespace(namespace);
    let a = maps.clone().name("a");
    let patched = [
        a.merge_patch(&json!({ "data": { "colour": "blue" } }))?,
        a.strategic_patch(&json!({ "data": { "colour": "blue" } }))?,
        a.json_patch(&json!([{ "op": "add", "path": "/data/size", "value": "2" }]))?,
    ];
    say("objects.patch", format!("{} {} {}", patched[0], patched[1], patched[2]));
    let found = a.get()?.context("it is missing")?;
    say("objects objects.namespace objects.name objects.get", text(&found["data"]["colour"]));
    let names = |objects: kubectl::Objects| -> Result<String> {
        Ok(objects.items()?.iter().map(|item| text(&item["metadata"]["name"])).collect::<Vec<_>>().join(" "))
    };
    say("objects.items objects.label-selector", names(maps.clone().labels("of=b"))?);
    say("objects.field-selector", names(maps.clone().fields("metadata.name=a"))?);
    say("objects.items", code(kubectl::objects("v1", "Nonsense").items()));
    say("objects.subresource", a.clone().subresource("status").get()?.is_none());
    say("objects.wait", code(a.wait("deleted", millis(200))));
    say("objects.delete", format!("{} {} {}", a.delete()?, a.delete()?, a.get()?.is_none()));

    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "s", "namespace": namespace },
        "stringData": { "token": settings.token },
    });
    say("create", format!("{} {}", text(&kubectl::create(&secret)?["kind"]), code(kubectl::create(&secret))));
    let pod = kubectl::pod(namespace, "absent").container("main");
    say("pod pod.evict", pod.evict()?);
    say("pod.container pod.logs", code(pod.logs(5)));
    say("pod.command", code(pod.observe(["true"]).run()));
    Ok(())
}

pub fn http(settings: &Settings) -> Result<()> {
    let url = |path: &str| format!("{}{path}", settings.site);
    let request = http::change("PUT", url("/echo")).header("X-Token", &settings.token).body("é");
    let response = request.send()?;
    let length = response.header("X-Token-Length")?.unwrap_or_default();
    let seen = format!("{} {} {length}", response.status()?, response.text()?);
    say("request request.header request.body request.send", seen);
    let moved = || http::get(url("/moved"));
    let statuses = format!("{} {}", moved().send()?.status()?, moved().follow_redirects().send()?.status()?);
    say("request.follow-redirects", statuses);
    say("request.timeout", code(http::get(url("/never")).timeout(millis(200)).send()));
    say("request.discard-body", http::get(url("/token")).discard_body().send()?.bytes()?.len());
    say(
        "request.capture-secret",
        http::get(url("/token")).capture_secret().send()?.secret()?.equals(&settings.token)?,
    );
    say("request.start exchange.wait", http::get(url("/absent")).start().wait()?.status()?);
    say("request.via", code(http::get(url("/echo")).via(&inventory::first("closed")?).send()));
    say("request.via-pod", code(http::get(url("/echo")).via_pod(&settings.namespace, "absent").send()));

    let open = || http::get(&settings.open);
    say(
        "request.insecure",
        format!("{} {}", code(open().send()), open().insecure().send()?.certificate()?[0]),
    );
    let read = |name: &str| File::local(format!("local/{name}")).read()?.context("it is missing");
    let request = http::get(&settings.mutual).trust(read("ca.pem")?);
    let request = request.client_certificate(read("client.pem")?, read("client.key")?);
    say("request.trust request.client-certificate", request.send()?.status()?);
    Ok(())
}
