//! Operations: cluster. The API server, Helm and kustomize are the real ones.

use std::fs;

use garboard_bed::{api_server::ApiServer, tools};

use crate::harness::{Finished, Project};

const TOKEN: &str = "correct-horse-battery";

/// A project with a namespace of its own, for which `NS` stands in any text.
struct Site {
    project: Project,
    namespace: &'static str,
}

impl Site {
    fn new(namespace: &'static str, steps: &str) -> Self {
        ApiServer::shared().kubectl(&["create", "namespace", namespace]).unwrap();
        let site = Self { project: Project::new(""), namespace };
        site.project.write("kubeconfig", ApiServer::shared().kubeconfig());
        site.write("token", TOKEN);
        site.workflows(&[("site", steps)]);
        site
    }

    fn workflows(&self, all: &[(&str, &str)]) {
        let mut text =
            "name: lab\nnodes: { here: { local: true } }\nkubernetes: { kubeconfig: kubeconfig }\n\
                        secrets: { token: { file: token } }\nworkflows:\n"
                .to_owned();
        for (id, steps) in all {
            text += &format!("  - {{ id: {id}, use: 'builtin:steps', with: {{ steps: [{steps}] }} }}\n");
        }
        self.write("garboard.yaml", &text);
    }

    fn write(&self, file: &str, text: &str) {
        self.project.write(file, text.replace("NS", self.namespace));
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Finished {
        let [helm, kustomize] = ["helm", "kustomize"].map(|name| tools::find(name).unwrap());
        let folders = [helm, kustomize].map(|program| program.parent().unwrap().display().to_string());
        let path = format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap());
        self.project.run_with(&[("PATH", &path)], arguments).never_says(TOKEN)
    }

    /// Applies, after a plan that shows the same changes and before one that shows none. Gives the changes.
    #[track_caller]
    fn converge(&self) -> Vec<String> {
        let planned = self.run(&["plan", "--json"]).exits(0).changes();
        assert_eq!(self.run(&["apply", "--json", "--yes"]).exits(0).changes(), planned);
        self.run(&["plan", "--check"]).exits(0);
        planned.iter().map(|change| change.replace(self.namespace, "NS")).collect()
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        let line = format!("-n NS {line}").replace("NS", self.namespace);
        ApiServer::shared().kubectl(&Vec::from_iter(line.split(' '))).unwrap()
    }

    /// Records a plan, and gives all that was saved.
    fn recording(&self, status: i32) -> String {
        self.run(&["record", "-o", "recorded"]).exits(status);
        let files = fs::read_dir(self.project.path("recorded")).into_iter().flatten();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}

fn maps(names: &[&str]) -> String {
    let map = |name: &&str| {
        format!(
            "---\n{{ apiVersion: v1, kind: ConfigMap, metadata: {{ name: {name} }}, data: {{ a: b }} }}\n"
        )
    };
    names.iter().map(map).collect()
}

const APP: &str = "{ name: app, apply: app.yaml, namespace: NS, prune: true }";

#[test]
fn prune_spares_what_was_replaced_moved_or_taken_and_what_has_a_new_version() {
    let scaler = |version: &str| {
        let spec = "{ maxReplicas: 2, scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web } }";
        format!(
            "---\n{{ apiVersion: autoscaling/{version}, kind: HorizontalPodAutoscaler, metadata: {{ name: web }}, spec: {spec} }}\n"
        )
    };
    let site = Site::new("ops-prune", APP);
    site.write(
        "app.yaml",
        &(maps(&["stays", "goes", "replaced", "moves", "helms", "foreign"]) + &scaler("v1")),
    );
    site.converge();
    site.kubectl("delete configmap replaced");
    site.kubectl("create configmap replaced");
    site.kubectl("annotate configmap helms meta.helm.sh/release-name=web");
    site.write("foreign.yaml", &maps(&["foreign"]));
    let file = site.project.path("foreign.yaml");
    site.kubectl(&format!("apply --server-side --field-manager=garboard:elsewhere -f {}", file.display()));

    site.write("app.yaml", &(maps(&["stays"]) + &scaler("v2")));
    site.write("base.yaml", &maps(&["base", "moves"]));
    site.workflows(&[("base", &APP.replace("app.yaml", "base.yaml")), ("site", APP)]);
    let deletions =
        |changes: Vec<String>| Vec::from_iter(changes.into_iter().filter(|it| it.starts_with("delete")));
    assert_eq!(deletions(site.converge()), ["delete ConfigMap NS/goes"]);

    site.write("base.yaml", &maps(&["base"]));
    assert_eq!(site.converge(), ["delete ConfigMap NS/moves"]);
}

#[test]
fn what_a_failed_apply_made_is_pruned_and_what_it_never_reached_is_not() {
    let site = Site::new("ops-failed", APP);
    site.kubectl("create deployment theirs --image=web");
    let invalid = "---\n{ apiVersion: v1, kind: ConfigMap, metadata: { name: No_Name } }\n";
    let theirs = "---\n{ apiVersion: apps/v1, kind: Deployment, metadata: { name: theirs } }\n";
    site.write("app.yaml", &(maps(&["stays", "made"]) + invalid + theirs));
    site.run(&["apply"]).exits(1);
    site.write("app.yaml", &maps(&["stays"]));
    assert_eq!(site.converge(), ["delete ConfigMap NS/made"]);

    let other_selector = theirs.replace("} }", "}, spec: { selector: { matchLabels: { app: ours } } } }");
    site.write("app.yaml", &(maps(&["stays"]) + &other_selector));
    site.run(&["apply"]).exits(1).says("theirs");
    site.write("app.yaml", &maps(&["stays"]));
    site.run(&["apply"]).exits(0).never_says("delete");
    site.kubectl("get deployment theirs");
}

#[test]
fn a_definition_and_a_namespace_go_last_and_with_consent() {
    let definition = |versions: &[&str]| {
        let version = |name: &&str| {
            let schema = "schema: { openAPIV3Schema: { type: object } }";
            format!(
                "{{ name: {name}, served: {}, storage: {}, {schema} }}",
                Some(name) == versions.last(),
                *name == "v1"
            )
        };
        format!(
            "---\n{{ apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{ name: toys.NS.example.com }}, \
             spec: {{ group: NS.example.com, scope: Namespaced, names: {{ kind: Toy, plural: toys }}, versions: [{}] }} }}\n",
            Vec::from_iter(versions.iter().map(version)).join(", ")
        )
    };
    let toy = "---\n{ apiVersion: NS.example.com/v1, kind: Toy, metadata: { name: top } }\n";
    let namespace = "---\n{ apiVersion: v1, kind: Namespace, metadata: { name: NS-more } }\n";
    let site = Site::new("ops-consent", APP);
    site.write("app.yaml", &(maps(&["a", "b"]) + &definition(&["v1"]) + toy + namespace));
    site.run(&["apply"]).exits(0);
    site.write("app.yaml", &(maps(&["a", "b"]) + toy + namespace));
    site.run(&["apply"]).exits(0).says("is not pruned, since Toy ops-consent/top");

    // The toy's version is no longer served by the time that it is pruned.
    site.write("app.yaml", &(maps(&["a", "b"]) + &definition(&["v1", "v2"]) + namespace));
    site.project.edit("prune: true", "prune: false");
    site.run(&["apply"]).exits(0);
    site.project.edit("prune: false", "prune: true");
    site.write("app.yaml", &maps(&["a"]));
    site.run(&["apply", "--json"]).exits(4).says("Namespace ops-consent-more").never_says("delete ConfigMap");
    let expected =
        ["ConfigMap NS/b", "Toy NS/top", "CustomResourceDefinition toys.NS.example.com", "Namespace NS-more"];
    assert_eq!(site.converge(), expected.map(|object| format!("delete {object}")));
}

#[test]
fn kustomize_shows_true_diffs_and_no_secret_even_when_it_fails() {
    let site = Site::new("ops-kustomize", "{ name: app, kustomize: site, prune: true }");
    let kustomization = |literals: &str| {
        let text = format!(
            "namespace: NS\nresources: [a.yaml]\nsecretGenerator: [{{ name: db, literals: [{literals}] }}]"
        );
        site.write("site/kustomization.yaml", &text);
    };
    site.write("site/a.yaml", &maps(&["a"]));
    kustomization("word=first-word");
    let created = site.converge();

    kustomization("word=hunter");
    site.write("site/a.yaml", &maps(&["a"]).replace("a: b", "a: c"));
    let (plan, recording) =
        (site.run(&["plan"]).says("-  a: b").says("+  a: c").to_string(), site.recording(0));
    assert!(recording.contains("configmaps/a"));
    for hidden in ["hunter", "aHVudGVy", "first-word", "Zmlyc3Qtd29yZA"] {
        assert!(!plan.contains(hidden) && !recording.contains(hidden), "{hidden}");
    }
    let old = created.iter().find(|change| change.contains("Secret")).unwrap().replace("create", "delete");
    assert_eq!(site.converge().last(), Some(&old));

    kustomization("word=hunter, no-sign");
    site.run(&["apply"]).exits(1).says("loading KV pairs").never_says("hunter");
    assert!(!site.recording(1).contains("hunter"));
}

const CHART: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: "web:{{ .Values.tag }}" }] }
---
apiVersion: v1
kind: Secret
metadata: { name: web }
stringData: { token: {{ .Values.token }}, random: made-up-{{ randAlpha 8 }} }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: seen }
data:
  server: {{ .Capabilities.KubeVersion.Version }}
  found: "{{ (lookup "v1" "Namespace" "" .Release.Namespace).kind }}"
{{- if eq .Values.tag "one" }}
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: dropped } }
{{- end }}
"#;

#[test]
fn a_plan_shows_what_helm_would_make_of_the_objects() {
    let step = "{ name: web, helm: { name: web, chart: chart, namespace: NS, wait: false, values: { tag: one, token: { secret: token } } } }";
    let site = Site::new("ops-helm", step);
    site.write("chart/Chart.yaml", "{ apiVersion: v2, name: web, version: 0.1.0 }");
    site.write("chart/templates/all.yaml", CHART);
    let objects = || {
        let plan = site.run(&["plan", "--json"]).exits(0).never_says("made-up-").never_says("bWFkZS11cC");
        let mut changes = plan.changes();
        assert!(changes.pop().unwrap().starts_with("run helm"), "{plan}");
        changes.sort();
        (Vec::from_iter(changes.iter().map(|change| change.replace("ops-helm/", ""))), plan)
    };
    let created = ["ConfigMap dropped", "ConfigMap seen", "Deployment web", "Secret web"];
    assert_eq!(objects().0, created.map(|object| format!("create {object}")));
    site.run(&["apply", "--json"]).exits(0).counts([1, 0, 0]);
    site.run(&["apply", "--json"]).exits(0).counts([0, 1, 0]);
    site.run(&["plan", "--check"]).exits(0);

    site.project.edit("tag: one", "tag: two");
    let (changes, plan) = objects();
    assert_eq!(changes, ["delete ConfigMap dropped", "update Deployment web", "update Secret web"]);
    plan.says("web:one").says("web:two").says("random: (hidden, changed)").never_says("managed-by");
    let recording = site.recording(0);
    assert!(recording.contains("history") && !recording.contains("made-up-") && !recording.contains(TOKEN));
    site.run(&["plan", "--against", "recorded"]).exits(0).says("helm upgrade");

    site.write("chart/templates/broken.yaml", "{{ required \"it needs a colour\" .Values.colour }}");
    site.run(&["plan"]).exits(1).says("it needs a colour");

    site.project.edit("wait: false", "absent: true");
    assert_eq!(objects().0, created.map(|object| format!("delete {object}")));
    site.run(&["apply"]).exits(4).says("uninstall the Helm release ops-helm/web");
    site.run(&["apply", "--yes", "--json"]).exits(0).counts([1, 0, 0]);
    site.run(&["plan", "--check"]).exits(0);
    assert_eq!(site.kubectl("get deployments,secrets -o name").trim(), "");
}

#[test]
fn a_first_plan_shows_objects_of_a_kind_that_the_chart_defines() {
    let site = Site::new("ops-crds", "{ name: web, helm: { name: web, chart: chart, namespace: NS-new } }");
    site.write(
        "chart/Chart.yaml",
        "{ apiVersion: v2, name: web, version: 0.1.0, kubeVersion: '>=1.30.0-0' }",
    );
    site.write(
        "chart/crds/toy.yaml",
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: { name: toys.NS.example.com }\n\
         spec: { group: NS.example.com, scope: Namespaced, names: { kind: Toy, plural: toys }, \
         versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }] }",
    );
    site.write(
        "chart/templates/toy.yaml",
        "apiVersion: NS.example.com/v1\nkind: Toy\nmetadata: { name: top }",
    );
    site.run(&["plan"]).exits(0).says("create Toy ops-crds-new/top");
    site.run(&["apply"]).exits(0);
    site.run(&["plan", "--check"]).exits(0);
}

#[test]
fn a_wait_that_runs_out_brings_the_warnings() {
    let steps = "{ name: app, apply: app.yaml, namespace: NS }, { name: there, wait: { kind: ConfigMap, name: a, namespace: NS } }, \
                 { name: ready, wait: { kind: ConfigMap, name: a, namespace: NS, until: condition=Ready, timeout: 1s } }";
    let site = Site::new("ops-wait", steps);
    let event = "---\n{ apiVersion: v1, kind: Event, metadata: { name: e }, type: Warning, reason: Stuck, message: no room, \
                 involvedObject: { kind: ConfigMap, name: a, namespace: NS } }";
    site.write("app.yaml", &(maps(&["a"]) + event));
    site.run(&["apply"]).exits(1).says("no condition Ready yet").says("a: Stuck no room");
}
