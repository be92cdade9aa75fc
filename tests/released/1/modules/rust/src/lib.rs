use garboard_sdk::{kubectl::Connection, prelude::*};

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The time server.
    server: String,
    /// For the site's register of clocks.
    token: Option<Secret>,
}

fn time_sync(node: &Node, settings: &Settings) -> Result<()> {
    let config = format!("server {} iburst\n", settings.server);
    node.file("/etc/chrony/conf.d/site.conf").sudo().owes("restart").write(config)?;
    node.if_owed("restart", || node.change(["systemctl", "restart", "chrony"]).sudo().run())?;
    wait("clock in sync", secs(60), || node.observe(["chronyc", "waitsync", "1"]).succeeds())
}

fn make_key(node: &Node, settings: &Settings) -> Result<()> {
    if state::durable().get("key")?.is_none() {
        let keygen = node.change(["keygen", "--bits", "256", "--kind=sha"]).sudo().cwd("/etc/chrony");
        let keygen = keygen.env("SERVER", &settings.server).scratch_file("SEED", "seed");
        let key = keygen.stdin(settings.token.as_ref().context("no token")?).secret()?;
        state::durable().set("key", key)?;
    }
    state::outputs().set("server", &settings.server)
}

fn register(node: &Node, settings: &Settings) -> Result<()> {
    let bearer = join!("Bearer ", settings.token.as_ref().context("no token")?)?;
    let request = http::change("PUT", "https://register.example.com/clocks").header("Authorization", bearer);
    let response = request.body(&node.name).via(node).timeout(secs(5)).insecure().send()?;
    let serial = response.check()?.header("x-serial")?.context("no serial")?;
    report::note(format!("serial {serial}, from {:?}", response.certificate()?));
    Ok(())
}

fn monitor(_: &Settings) -> Result<()> {
    let attributes = json!({ "verb": "create", "resource": "configmaps" });
    let review = kubectl::review(&json!({
        "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
        "spec": { "resourceAttributes": attributes },
    }))?;
    ensure!(review["status"]["allowed"] == true, Code::Denied, "may not create ConfigMaps");
    let data = json!({ "zone": state::outputs_of("site").get_text("zone")? });
    let metadata = json!({ "name": "clock", "namespace": "default" });
    kubectl::apply(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data }))?;
    let pod = kubectl::objects("v1", "Pod").namespace("default").name("monitor");
    wait("the monitor", mins(1), || Ok(pod.get()?.is_some_and(|pod| pod["status"]["phase"] == "Running")))
}

fn status(_: &Settings) -> Result<()> {
    let pod = kubectl::pod("default", "monitor").container("main");
    report::note(pod.observe(["drift"]).text()?);
    report::note(pod.logs(1)?.trim());
    report::note(kubectl::server_info("/version")?);
    report::note(process::observe(["date"]).text()?);
    Ok(())
}

fn alarms(_: &Settings) -> Result<()> {
    kubectl::objects("example.com/v1", "Alarm").name("late").get().map(drop)
}

fn connect(node: &Node, _: &Settings) -> Result<()> {
    Connection::from_file(node.file("/etc/kubernetes/admin.conf").sudo()).publish()
}

fn wipe(node: &Node, _: &Settings) -> Result<()> {
    node.change_sh("rm -f /var/lib/chrony/*").sudo().label("forget the drift").run().map(drop)
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("clock", "1.0.0")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants(Permission::Http, ["https://register.example.com"])
        .wants(Permission::Process, ["date"])
        .action(Action::new("apply", "Keep the clocks in sync").stages([Stage::each("time-sync", time_sync)]))
        .action(Action::new("key", "Make a key").stages([Stage::each("key", make_key)]))
        .action(Action::new("register", "Register the clocks").stages([Stage::each("register", register)]))
        .action(Action::new("connect", "Find the cluster").stages([Stage::each("connect", connect)]))
        .action(Action::new("wipe", "Start again").stages([Stage::each("wipe", wipe).destructive()]))
        .action(Action::new("monitor", "Watch the clocks").stages([
            Stage::once("monitor", monitor),
            Stage::once("status", status),
            Stage::once("alarms", alarms),
        ]))
}

garboard_sdk::export!(workflow);
