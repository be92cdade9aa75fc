//! `builtin:power` against a real API server and real web servers. Its nodes have no SSH, so no machine is stopped.

use std::sync::{
    Barrier,
    atomic::{AtomicUsize, Ordering},
};

use garboard_bed::{
    api_server::ApiServer,
    certificates::Authority,
    http_server::{HttpServer, Reply},
};
use serde_json::{Value as Json, json};

use crate::harness::{Project, Running, wait_until};

const OBJECTS: &str = r#"
{ apiVersion: v1, kind: List, items: [
  { apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: { name: apps }, spec: {} },
  { apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: { name: paused }, spec: { suspend: true } },
  { apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: { name: shop }, spec: { suspend: false } },
  { apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: { name: site }, spec: {} },
  { apiVersion: v1, kind: ServiceAccount, metadata: { name: default } },
  { apiVersion: v1, kind: Node, metadata: { name: cp-1 }, spec: { unschedulable: true }, status: { conditions: [{ type: Ready, status: "True" }] } },
  { apiVersion: v1, kind: Node, metadata: { name: wk-1 }, status: { conditions: [{ type: Ready, status: "True" }] } },
  { apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: { name: web }, spec: { minAvailable: 1, selector: { matchLabels: { app: web } } } },
  { apiVersion: v1, kind: PersistentVolume, metadata: { name: data }, spec: { capacity: { storage: 1Gi }, accessModes: [ReadWriteOnce],
    claimRef: { namespace: default, name: data }, csi: { driver: storage.example.com, volumeHandle: data } } },
  { apiVersion: v1, kind: Pod, metadata: { name: database, ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: database, uid: "2", controller: true }] },
    spec: { nodeName: cp-1, terminationGracePeriodSeconds: 0, containers: [{ name: a, image: a }],
      volumes: [{ name: data, persistentVolumeClaim: { claimName: data } }, { name: home, emptyDir: {} }] } },
  { apiVersion: v1, kind: Pod, metadata: { name: bare }, spec: { nodeName: wk-1, containers: [{ name: a, image: a }] } },
  { apiVersion: v1, kind: Pod, spec: { nodeName: wk-1, terminationGracePeriodSeconds: 0, containers: [{ name: a, image: a }] },
    metadata: { name: web, labels: { app: web }, ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true }] } } ] }
"#;

fn project(server: &ApiServer, settings: Json) -> Project {
    let project = Project::new(&format!(
        "name: lab\nkubernetes: {{ kubeconfig: kubeconfig }}\nnodes: {{ cp-1: {{ ssh: false }}, wk-1: {{ ssh: false }} }}
workflows: [{{ use: 'builtin:power', with: {settings} }}]"
    ));
    project.write("kubeconfig", server.kubeconfig());
    project
}

#[test]
fn what_a_person_had_suspended_or_cordoned_stays_so_with_each_run_from_another_machine() {
    let server = ApiServer::start().unwrap();
    server.kubectl_with_input(&["create", "-f", "-"], include_str!("../cluster/flux-kinds.yaml")).unwrap();
    server.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).unwrap();
    server.kubectl_with_input(&["apply", "-f", "-"], &format!("---{OBJECTS}")).unwrap();
    let running = r#"{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}"#;
    server.kubectl(&["patch", "pod/web", "--subresource=status", "-p", running]).unwrap();
    let names = |kinds: &str, is_wanted: fn(&Json) -> bool| {
        let items = server.get(&[kinds]).unwrap()["items"].as_array().unwrap().clone();
        items
            .into_iter()
            .filter(is_wanted)
            .map(|it| it["metadata"]["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let all = "nodes,kustomizations,helmreleases,gitrepositories";
    let held = || names(all, |it| it["spec"]["suspend"] == true || it["spec"]["unschedulable"] == true);
    let stranger =
        |drain: Json| project(&server, json!({ "snapshot": { "enabled": false }, "drain": drain }));

    project(&server, json!({}))
        .run(&["run", "shutdown"])
        .exits(1)
        .says("no control plane runs etcd as a pod");
    stranger(json!({})).run(&["plan", "shutdown"]).exits(0).says("Kustomization default/apps");
    assert_eq!(held(), ["cp-1", "paused"]);

    let mount = |volumes: Json| {
        let patch = json!({ "status": { "volumesInUse": volumes } }).to_string();
        server.kubectl(&["patch", "node/cp-1", "--subresource=status", "-p", &patch]).unwrap();
    };
    mount(json!(["kubernetes.io/csi/storage.example.com^data"]));
    stranger(json!({ "timeout": "1s" })).run(&["run", "shutdown"]).exits(1).says("cp-1 still has the volume");
    assert_eq!(names("pods", |_| true), ["bare", "web"]);
    mount(json!([]));
    stranger(json!({})).run(&["run", "startup"]).exits(0);

    // The budget holds this run in its drain, where it is killed.
    let first = stranger(json!({ "override_budgets": false }));
    let blocked: Running = first.spawn(&["run", "shutdown"]);
    wait_until(|| held().len() == 5, || format!("the cordon, with {:?}", held()));
    blocked.kill();
    assert_eq!(names("pods", |_| true), ["bare", "web"]);
    stranger(json!({})).run(&["run", "shutdown"]).exits(0).says("stop it yourself");
    assert_eq!(names("pods", |_| true), ["bare"]);

    stranger(json!({})).run(&["run", "startup"]).exits(0);
    assert_eq!(held(), ["cp-1", "paused"]);
    assert_eq!(
        names(all, |it| it["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"].is_string()),
        ["apps", "shop", "site"]
    );
    assert_eq!(names(all, |it| it["metadata"]["annotations"].to_string().contains("garboard/")), [""; 0]);
    stranger(json!({})).run(&["plan", "startup", "--check"]).exits(0);
}

fn probing(probes: Json) -> Project {
    project(ApiServer::shared(), json!({ "probes": probes }))
}

#[test]
fn probes_run_side_by_side_until_all_have_recovered() {
    let (asked, meeting, authority) = (AtomicUsize::new(0), Barrier::new(2), Authority::new().unwrap());
    let login =
        HttpServer::start_tls(&authority.server().unwrap(), None, |_| Reply::status(401, "")).unwrap();
    let away = login.url("/login");
    let site = HttpServer::start(move |request| match request.target.as_str() {
        "/away" => Reply::redirect(302, &away),
        "/recovers" => match asked.fetch_add(1, Ordering::SeqCst) {
            0 => Reply::hang_up(),
            1 => Reply::status(503, ""),
            _ => Reply::ok(""),
        },
        _ => {
            meeting.wait();
            Reply::status(403, "")
        }
    })
    .unwrap();
    let [away, recovers, one, other] = ["/away", "/recovers", "/one", "/other"].map(|path| site.url(path));
    let project = probing(
        json!({ "urls": [away, " ", null, recovers, one, other], "ca": "ca.pem", "interval": "50ms", "request_timeout": "2m" }),
    );
    project.write("ca.pem", authority.pem());
    let run = project.run(&["run", "startup", "--only", "probes", "--json"]).exits(0);
    let waits = run.events("waiting");
    assert!(waits.len() == 2 && waits[1]["last_seen"] == format!("{recovers}: status 503"), "{run}");
    assert!(waits[1]["seconds_left"].as_u64().unwrap() <= 240);
    assert_eq!((login.requests().len(), site.requests().len()), (1, 6));
}

#[test]
fn a_timeout_names_each_failing_url_and_a_plan_does_not_wait() {
    let site = HttpServer::start(|request| match request.target.as_str() {
        "/slow" => Reply::never(),
        "/gone" => Reply::redirect(301, "/absent"),
        _ => Reply::status(404, ""),
    })
    .unwrap();
    let untrusted =
        HttpServer::start_tls(&Authority::new().unwrap().server().unwrap(), None, |_| Reply::ok("")).unwrap();
    // Bound and not listening, so that it refuses and nobody else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let urls = [
        site.url("/slow"),
        site.url("/gone"),
        untrusted.url("/"),
        format!("http://{}/", closed.local_addr().unwrap()),
    ];
    let project = probing(json!({ "urls": urls, "timeout": "1s", "request_timeout": "3s" }));
    let run = project.run(&["run", "startup", "--only", "probes", "--json"]).exits(1);
    let message = run.events("task-ended")[0]["error"]["message"].to_string();
    let causes = ["no complete answer", "status 404", "certificate", "refused"].map(String::from);
    assert!(urls.iter().chain(&causes).all(|part| message.contains(part)), "{message}");

    let plan = probing(json!({ "urls": [urls[1]] }))
        .run(&["plan", "startup", "--only", "probes", "--json"])
        .exits(0);
    assert_eq!(plan.tasks("after-apply"), ["power/probes -"]);
}

#[test]
fn the_example_loads_and_a_bad_url_is_refused_with_its_line() {
    let example = include_str!("../../examples/power/garboard.yaml");
    Project::new(example).run(&["stages", "shutdown"]).exits(0).says("power/stop-workers");
    Project::new(&example.replace("https://git", "git"))
        .run(&["run", "shutdown"])
        .exits(2)
        .says("garboard.yaml:19");
}
