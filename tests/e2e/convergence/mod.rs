//! Whoever made an object, and however its manifest was edited since, it ends as a fresh apply would leave it.
//!
//! `GARBOARD_CONVERGENCE=OBJECTS:ROUNDS:SEED` sets the size and the seed. An object's history depends only
//! on the seed and its number, and 85 objects give each kind each first maker.

mod choices;
mod judge;
mod kinds;
mod subject;
mod workloads;

use std::{collections::BTreeMap, env};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::api_server::ApiServer;
use serde_json::{Value as Json, json};

use self::{
    judge::{Evidence, OLDER_MANAGER, PERSONS_LABEL, yaml},
    kinds::{DEFINITION, KINDS, PRIVATE},
    subject::{EMPTY_NAMESPACE, NAMESPACE, Subject},
};
use crate::harness::{Finished, Project, wait_until};

const ENVIRONMENT: &str = "
name: lab
nodes: { here: { local: true } }
kubernetes: { kubeconfig: kubeconfig }
workflows:
  - use: builtin:steps
    with: { steps: [{ name: objects, apply: manifests }] }
";
const FILES: usize = 3;

/// kubectl's arguments for each other maker of objects. The last two send what an earlier Garboard did.
fn makers() -> [String; 4] {
    let server_side = "apply --server-side --force-conflicts";
    [
        "apply".into(),
        server_side.into(),
        format!("{server_side} --field-manager garboard:steps"),
        format!("{server_side} --field-manager {OLDER_MANAGER}"),
    ]
}

fn kubectl(line: &str, input: &str) -> Result<String, String> {
    let arguments: Vec<_> = line.split(' ').collect();
    ApiServer::shared().kubectl_with_input(&arguments, input).map_err(|error| error.to_string())
}

fn documents(manifests: impl Iterator<Item = Json>) -> String {
    manifests.map(|manifest| format!("---\n{}", yaml(&manifest))).collect()
}

/// An object whose keys are the names of the objects that kubectl printed.
fn by_name(printed: &str) -> Json {
    let printed: Json = serde_json::from_str(printed).unwrap();
    let objects = printed["items"].as_array().cloned().unwrap_or_else(|| vec![printed]);
    objects
        .into_iter()
        .map(|object| (object["metadata"]["name"].as_str().unwrap().to_owned(), object))
        .collect()
}

fn live_objects() -> Json {
    let kinds: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
    by_name(
        &kubectl(&format!("get {} -n {NAMESPACE} -o json --show-managed-fields", kinds.join(",")), "")
            .unwrap(),
    )
}

struct Trial {
    project: Project,
    /// An object leaves at its first fault, so that the others are still judged.
    subjects: Vec<Subject>,
    faults: Vec<(Subject, String)>,
    /// How many changes were judged right, by the first word of their summaries.
    tally: BTreeMap<String, usize>,
}

impl Trial {
    fn new(objects: usize, seed: u64) -> Self {
        let namespace =
            |name| json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        let namespaces = documents([NAMESPACE, EMPTY_NAMESPACE].into_iter().map(namespace));
        kubectl("create -f -", &format!("{DEFINITION}{namespaces}")).unwrap();
        kubectl("wait --for condition=Established -f -", DEFINITION).unwrap();
        // A Gizmo is served a moment before discovery lists it.
        let is_listed = || kubectl("get gizmos", "").is_ok();
        wait_until(is_listed, || "the kind Gizmo".into());

        let project = Project::new(ENVIRONMENT);
        project.write("kubeconfig", ApiServer::shared().kubeconfig());
        let subjects = (0..objects).map(|number| Subject::new(seed, number)).collect();
        let mut trial = Self { project, subjects, faults: Vec::new(), tally: BTreeMap::new() };
        // A fifth is left for Garboard to make.
        for (turn, maker) in makers().iter().enumerate() {
            trial.give_to_kubectl(maker, |subject| subject.number % 5 == turn).unwrap();
        }
        trial
    }

    fn give_to_kubectl(&mut self, line: &str, is_chosen: impl Fn(&Subject) -> bool) -> Result<(), String> {
        let chosen: Vec<_> = self.subjects.iter_mut().filter(|subject| is_chosen(subject)).collect();
        if chosen.is_empty() {
            return Ok(());
        }
        let outcome = kubectl(&format!("{line} -f -"), &documents(chosen.iter().map(|it| it.manifest())));
        for subject in chosen {
            let refuses = |line: &str| line.contains(&subject.name) && !line.contains("Warning: ");
            let is_refused = outcome.as_ref().is_err_and(|errors| errors.lines().any(refuses));
            subject.note(format!("kubectl {line}{}", if is_refused { " (refused)" } else { "" }));
        }
        outcome.map(drop)
    }

    /// Somebody goes back to kubectl for some objects, with an edit of their own, or labels them.
    fn meddle(&mut self, round: usize) {
        let label = format!("label --overwrite {PERSONS_LABEL}=round-{round}");
        for (turn, line) in makers().into_iter().chain([label]).enumerate() {
            let is_chosen = |subject: &Subject| {
                subject.draw(round, "meddler", 12) == turn
                    && (subject.has_older_manager() || !line.contains(OLDER_MANAGER))
            };
            self.subjects.iter_mut().filter(|subject| is_chosen(subject)).for_each(Subject::edit);
            // kubectl can't make every edit. It goes on to the other objects, and the history tells.
            let _ = self.give_to_kubectl(&line, is_chosen);
        }
    }

    fn round(&mut self, round: usize) {
        for subject in &mut self.subjects {
            subject.edit();
            subject.note(format!("garboard, round {round}"));
        }
        let twins = documents(self.subjects.iter().map(Subject::twin));
        let fresh = by_name(&kubectl("apply --server-side --dry-run=server -o json -f -", &twins).unwrap());
        while let Err(failed) = self.converge(&fresh) {
            let tasks = failed.events("task-ended");
            let errors: String = tasks.iter().filter_map(|task| task["error"]["message"].as_str()).collect();
            let named = self.subjects.extract_if(.., |subject| errors.contains(&subject.name));
            let fault = format!("garboard {} failed\n{errors}", failed.arguments);
            let named: Vec<_> = named.map(|subject| (subject, fault.clone())).collect();
            assert!(!named.is_empty(), "{failed}");
            self.faults.extend(named);
        }
    }

    /// Plans, applies and plans again, and judges each object. The error is a run that failed.
    fn converge(&mut self, fresh: &Json) -> Result<(), Finished> {
        for file in 0..FILES {
            let subjects = self.subjects.iter().filter(|subject| subject.number % FILES == file);
            self.project.write(&format!("manifests/{file}.yaml"), documents(subjects.map(Subject::manifest)));
        }
        let before = live_objects();
        let planned = self.changes("plan")?;
        let after_plan = live_objects();
        let applied = self.changes("apply")?;
        let after = live_objects();
        let again = self.changes("plan")?;

        for subject in std::mem::take(&mut self.subjects) {
            let name = &subject.name;
            let is_its = |change: &&Json| change["summary"].as_str().unwrap().contains(name);
            let evidence = Evidence {
                before: &before[name],
                after_plan: &after_plan[name],
                after: &after[name],
                fresh: &fresh[subject.twins_name()],
                changes: [&planned, &applied, &again].map(|changes| changes.iter().filter(is_its).collect()),
            };
            if let Err(fault) = evidence.verdict() {
                self.faults.push((subject, fault));
                continue;
            }
            let verb = evidence.changes[1].first().and_then(|it| it["summary"].as_str()?.split(' ').next());
            *self.tally.entry(verb.unwrap_or("unchanged").into()).or_default() += 1;
            self.subjects.push(subject);
        }
        Ok(())
    }

    fn changes(&self, command: &str) -> Result<Vec<Json>, Finished> {
        let run = self.project.run(&[command, "--json"]);
        let run = run.never_says(PRIVATE).never_says(&BASE64_STANDARD.encode(&PRIVATE[..12]));
        if run.status == Some(0) { Ok(run.events("change")) } else { Err(run) }
    }

    /// Every fault with its object's history, and then how many there are of each kind.
    fn report(&self) -> String {
        let (mut text, mut counts) = (String::new(), BTreeMap::<_, usize>::new());
        for (subject, fault) in &self.faults {
            text += &format!("=== {}: {fault}\n--- its history\n{}\n", subject.name, subject.history());
            *counts.entry(fault.lines().next().unwrap()).or_default() += 1;
        }
        format!("{text}{counts:#?}")
    }
}

#[test]
fn edited_objects_end_as_a_fresh_apply_would_and_as_the_plan_said() {
    let setting = env::var("GARBOARD_CONVERGENCE").unwrap_or_else(|_| "85:4:1".into());
    let numbers: Vec<usize> = setting.split(':').flat_map(str::parse).collect();
    let [objects, rounds, seed] = numbers[..] else { panic!("GARBOARD_CONVERGENCE is OBJECTS:ROUNDS:SEED") };
    println!("GARBOARD_CONVERGENCE={setting}");
    let mut trial = Trial::new(objects, seed as u64);
    for round in 1..=rounds {
        if round > 1 {
            trial.meddle(round);
        }
        if !trial.subjects.is_empty() {
            trial.round(round);
        }
    }
    println!("judged right: {:?}", trial.tally);
    assert!(trial.faults.is_empty(), "{}\nGARBOARD_CONVERGENCE={setting}", trial.report());
    for verb in ["create", "update", "adopt", "unchanged"] {
        assert!(objects < 85 || rounds < 2 || trial.tally.contains_key(verb), "nothing tried `{verb}`");
    }
}
