//! Manifests applied to a real API server, beside the real kubectl.

mod adoption;
mod order;
mod ownership;
mod plans;
mod sharing;

use garboard_bed::api_server::ApiServer;
use serde_json::Value as Json;

use crate::harness::{Finished, Project};

/// A project whose steps apply manifests in one namespace. `NS` in any text stands for its name.
struct Lab {
    project: Project,
    namespace: &'static str,
}

impl Lab {
    /// With one step, which applies app.yaml.
    fn new(namespace: &'static str) -> Self {
        let lab = Self::without_namespace(namespace);
        ApiServer::shared().kubectl(&["create", "namespace", namespace]).unwrap();
        lab
    }

    fn without_namespace(namespace: &'static str) -> Self {
        let lab = Self { project: Project::new(""), namespace };
        lab.project.write("kubeconfig", ApiServer::shared().kubeconfig());
        lab.workflows(&[("site", "{ name: app, apply: app.yaml, namespace: NS }")]);
        lab
    }

    /// Each with its id and its steps.
    fn workflows(&self, workflows: &[(&str, &str)]) {
        let line = |(id, steps): &(&str, &str)| {
            format!("  - {{ id: {id}, use: 'builtin:steps', with: {{ steps: [{steps}] }} }}\n")
        };
        let workflows: String = workflows.iter().map(line).collect();
        let top = "name: lab\nnodes: { here: { local: true } }\nkubernetes: { kubeconfig: kubeconfig }";
        self.write("garboard.yaml", &format!("{top}\nworkflows:\n{workflows}"));
    }

    fn write(&self, file: &str, text: &str) {
        self.project.write(file, text.replace("NS", self.namespace));
    }

    #[track_caller]
    fn kubectl_with(&self, line: &str, input: &str) -> String {
        let line = format!("-n NS {line}").replace("NS", self.namespace);
        let (arguments, input) = (Vec::from_iter(line.split(' ')), input.replace("NS", self.namespace));
        ApiServer::shared().kubectl_with_input(&arguments, &input).unwrap()
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        self.kubectl_with(line, "")
    }

    #[track_caller]
    fn get(&self, object: &str) -> Json {
        serde_json::from_str(&self.kubectl(&format!("get {object} -o json --show-managed-fields"))).unwrap()
    }

    fn managers(&self, object: &str) -> Vec<String> {
        let entries = self.get(object)["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        entries.iter().map(|entry| entry["manager"].as_str().unwrap().to_owned()).collect()
    }

    /// Applies, after a plan that shows the same changes and before one that shows none. Gives the apply.
    #[track_caller]
    fn converge(&self) -> Finished {
        let plan = self.project.run(&["plan", "--json"]).exits(0);
        let apply = self.project.run(&["apply", "--json"]).exits(0);
        assert_eq!(with_diffs(&plan), with_diffs(&apply), "{plan}\n{apply}");
        self.project.run(&["plan", "--check"]).exits(0);
        apply
    }

    #[track_caller]
    fn converge_to(&self, manifests: &str) -> Finished {
        self.write("app.yaml", manifests);
        self.converge()
    }
}

/// Each summary with its diff.
fn with_diffs(run: &Finished) -> Vec<(String, String)> {
    let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
    run.events("change").iter().map(|change| (text(&change["summary"]), text(&change["diff"]))).collect()
}

fn settings(data: &str) -> String {
    format!("{{ apiVersion: v1, kind: ConfigMap, metadata: {{ name: settings }}, data: {{ {data} }} }}")
}

/// `spec` and `pod` are more fields, each with a comma after it.
fn deployment(spec: &str, pod: &str) -> String {
    format!(
        "{{ apiVersion: apps/v1, kind: Deployment, metadata: {{ name: web }}, spec: {{ {spec} \
         selector: {{ matchLabels: {{ app: web }} }}, template: {{ metadata: {{ labels: {{ app: web }} }}, \
         spec: {{ {pod} containers: [{{ name: web, image: 'web:1' }}] }} }} }} }}"
    )
}
