//! A module whose tasks follow a script, and a gate that writes down what happens.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use garboard_effect::*;
use garboard_engine::{Consent, Pipeline, Selection};
use garboard_environment::Environment;
use serde_json::{Value as Json, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

/// Two control planes and three workers; the workflows start on line 9.
const HEAD: &str = "name: test
nodes:
  cp-1: { address: 127.0.0.1, groups: [control-plane] }
  cp-2: { address: 127.0.0.2, groups: [control-plane] }
  wk-1: { address: 127.0.0.3, groups: [worker] }
  wk-2: { address: 127.0.0.4, groups: [worker] }
  wk-3: { address: 127.0.0.5, groups: [worker] }
workflows:
";

/// It is the gate and the operator, and the modules write to it too.
#[derive(Default)]
pub struct World {
    /// In place of [`HEAD`].
    pub head: Option<&'static str>,
    pub plan: bool,
    pub refuses: bool,
    pub locked: bool,
    pub dead: Vec<(&'static str, Code)>,
    pub run_values: Vec<(&'static str, Json)>,
    /// What a task, such as `drain@wk-1`, does after working for a second: words that `Fake::run` knows.
    pub script: Vec<(&'static str, &'static str)>,
    pub shared: Arc<Shared>,
}

#[derive(Default)]
pub struct Shared {
    pub events: Mutex<Vec<Event>>,
    pub questions: Mutex<Vec<String>>,
    pub settings: Mutex<Vec<Json>>,
    pub begun: Mutex<Option<Instant>>,
    pub finished: Mutex<usize>,
    pub disrupted: Mutex<BTreeMap<String, Disrupted>>,
    /// Each attempt, by the second in which it started.
    starts: Mutex<Vec<(u64, String)>>,
    nodes: Mutex<Arc<Roster>>,
    care: Mutex<HashMap<String, Arc<dyn Care>>>,
    stop: watch::Sender<bool>,
}

impl Shared {
    /// Such as `0: a@cp-1 a@cp-2 | 1: b`.
    pub fn timeline(&self) -> String {
        let mut starts = self.starts.lock().unwrap().clone();
        starts.sort();
        let second = |same: &[(u64, String)]| {
            format!("{}: {}", same[0].0, same.iter().map(|it| it.1.as_str()).collect::<Vec<_>>().join(" "))
        };
        starts.chunk_by(|a, b| a.0 == b.0).map(second).collect::<Vec<_>>().join(" | ")
    }
}

fn key(stage: &str, node: Option<&str>) -> String {
    let stage = stage.rsplit('/').next().unwrap();
    node.map_or(stage.into(), |node| format!("{stage}@{node}"))
}

/// A module is `{"name", "settings", "actions": {ACTION: {"stages", "rolling", "needs_nodes", "error"}}}`.
struct Fake {
    description: Description,
    actions: Json,
    world: Arc<World>,
}

pub fn module(name: &str, stages: Json) -> Json {
    json!({ "name": name, "actions": { "apply": { "stages": stages } } })
}

#[async_trait]
impl Module for Fake {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn stages(&self, request: &StagesRequest<'_>, _: Arc<dyn Host>, _: Limits) -> Result<StageList> {
        let action = self.actions.get(request.action).unwrap_or(&self.actions["*"]);
        if let Some(pointer) = action.get("error") {
            return Err(Code::Failed.with("no good").with_details(json!({ "pointer": pointer })));
        }
        let rolling = action.get("rolling").cloned().unwrap_or(json!([]));
        Ok(serde_json::from_value(json!({ "format": 1, "stages": action["stages"], "rolling": rolling }))
            .unwrap())
    }

    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, _: Limits) -> Result<()> {
        let (shared, node) = (&self.world.shared, request.node.map(|node| node.name.as_str()));
        let task = key(request.stage, node);
        let second = shared.begun.lock().unwrap().expect("the gate has begun").elapsed().as_secs();
        shared.starts.lock().unwrap().push((second, task.clone()));
        shared.settings.lock().unwrap().push(request.settings.clone());
        let care = shared.care.lock().unwrap()[&task].clone();
        let script = self.world.script.iter().find(|(name, _)| *name == task || *name == request.stage);
        sleep(Duration::from_secs(1)).await;
        for word in script.map_or("", |(_, words)| words).split_whitespace() {
            match word {
                "work" => sleep(Duration::from_secs(1)).await,
                "hang" => std::future::pending().await,
                "stop" => _ = shared.stop.send_replace(true),
                "change" => care.before_change().await?,
                "destroy" => care.destroy("a disk").await?,
                "disrupt" => care.disrupt(node.unwrap()).await?,
                "disrupt-wk-3" => care.disrupt("wk-3").await?,
                "change-then-flake" if request.attempt == 1 => {
                    host.settle("", "").await?;
                    return Err(Code::Busy.with("not yet"));
                }
                "change-then-flake" => {}
                code => return Err(Code::parse(code).with(code)),
            }
        }
        Ok(())
    }
}

impl World {
    pub fn scripted(script: &[(&'static str, &'static str)]) -> Self {
        Self { script: script.to_vec(), ..Self::default() }
    }

    pub async fn build(
        self: &Arc<Self>,
        yaml: &str,
        modules: &[Json],
        action: &str,
        selection: &Selection,
    ) -> Result<Pipeline> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("garboard.yaml");
        std::fs::write(&file, format!("{}{yaml}\n", self.head.unwrap_or(HEAD))).unwrap();
        let environment = Environment::load(&file).unwrap();
        *self.shared.nodes.lock().unwrap() = Arc::new(Roster::new(environment.nodes.clone()));
        let fake = |module: &Json| -> Arc<dyn Module> {
            let offer = |(name, action): (&String, &Json)| Action {
                name: name.clone(),
                needs_nodes: action["needs_nodes"] == true,
                ..Action::default()
            };
            let description = Description {
                name: module["name"].as_str().unwrap().into(),
                settings: module.get("settings").cloned(),
                actions: module["actions"].as_object().unwrap().iter().map(offer).collect(),
                ..Description::default()
            };
            Arc::new(Fake { description, actions: module["actions"].clone(), world: self.clone() })
        };
        let built = Pipeline::build(
            &environment,
            &Vec::from_iter(modules.iter().map(fake)),
            &**self,
            action,
            selection,
        )
        .await;
        assert!(self.shared.begun.lock().unwrap().is_none());
        built.inspect_err(|error| assert_eq!(error.code, Code::Invalid, "{error}"))
    }

    pub async fn run(self, yaml: &str, modules: &[Json], selection: &Selection) -> (Summary, Arc<Shared>) {
        let world = Arc::new(self);
        let pipeline = world.build(yaml, modules, "apply", selection).await.unwrap();
        (
            pipeline.run(world.clone(), world.clone(), "run-1", std::future::pending()).await,
            world.shared.clone(),
        )
    }

    /// Applies one workflow with these stages.
    pub async fn apply(self, stages: Json) -> (Summary, Arc<Shared>) {
        self.run("  - use: a.wasm", &[module("a", stages)], &Selection::default()).await
    }
}

#[async_trait]
impl Consent for World {
    async fn confirm(&self, what: &str) -> bool {
        self.shared.questions.lock().unwrap().push(what.into());
        !self.refuses
    }
}

#[async_trait]
impl Gate for World {
    fn is_plan(&self) -> bool {
        self.plan
    }

    fn admit(&self, admission: Admission) -> Result<Vec<Json>> {
        Ok(admission.settings)
    }

    fn listing_host(&self, _: &str) -> Result<Arc<dyn Host>> {
        Ok(Arc::new(Idle { shared: self.shared.clone(), changed: Mutex::default() }))
    }

    async fn lacks_local(&self, _: &str, _: &str) -> bool {
        false
    }

    fn may_make_local(&self, _: &str, _: &str) -> bool {
        false
    }

    async fn begin(&self, _: &str) -> Result<()> {
        *self.shared.begun.lock().unwrap() = Some(Instant::now());
        if self.locked { Err(Code::Waiting.with("locked")) } else { Ok(()) }
    }

    fn instance(&self, scope: Scope) -> Result<Arc<dyn Instance>> {
        self.shared
            .care
            .lock()
            .unwrap()
            .insert(key(&scope.task.stage, scope.task.node.as_deref()), scope.care);
        Ok(Arc::new(Idle { shared: self.shared.clone(), changed: Mutex::default() }))
    }

    fn nodes(&self) -> Arc<Roster> {
        self.shared.nodes.lock().unwrap().clone()
    }

    async fn reach(&self, node: &str) -> Result<()> {
        sleep(Duration::from_secs(10)).await;
        self.dead.iter().find(|(name, _)| *name == node).map_or(Ok(()), |(_, code)| Err(code.with("no way")))
    }

    fn unfinished_nodes(&self) -> Vec<String> {
        Vec::new()
    }

    async fn disrupted(&self) -> Result<BTreeMap<String, Disrupted>> {
        Ok(self.shared.disrupted.lock().unwrap().clone())
    }

    async fn note_disrupted(&self, entries: Vec<(String, Option<Disrupted>)>) -> Result<()> {
        let mut disrupted = self.shared.disrupted.lock().unwrap();
        for (node, entry) in entries {
            disrupted.remove(&node);
            disrupted.extend(entry.map(|entry| (node, entry)));
        }
        Ok(())
    }

    fn run_value(&self, _: &str, key: &str) -> Option<Vec<u8>> {
        self.run_values.iter().find(|(name, _)| *name == key).map(|(_, value)| value.to_string().into())
    }

    fn emit(&self, event: Event) {
        self.shared.events.lock().unwrap().push(event);
    }

    fn is_stopped(&self) -> bool {
        *self.shared.stop.borrow()
    }

    async fn stopped(&self) {
        self.shared.stop.subscribe().wait_for(|stopped| *stopped).await.unwrap();
    }
}

/// An instance whose only call is `settle`, which counts as a change.
struct Idle {
    shared: Arc<Shared>,
    changed: Mutex<bool>,
}

#[async_trait]
impl Instance for Idle {
    async fn finish(&self, result: Result<()>) -> Verdict {
        *self.shared.finished.lock().unwrap() += 1;
        let changed = *self.changed.lock().unwrap();
        let outcome = match result.as_ref().map_err(|error| error.code) {
            Ok(()) if changed => Outcome::Changed,
            Ok(()) => Outcome::Unchanged,
            Err(Code::Withheld) => Outcome::AfterApply,
            Err(Code::Waiting) => Outcome::Waiting,
            Err(Code::Stopped) => Outcome::Skipped,
            Err(Code::Unknown) => Outcome::Unknown,
            Err(_) => Outcome::Failed,
        };
        Verdict { outcome, changed, error: result.err() }
    }
}

macro_rules! idle_host {
    ($($name:ident($($argument:ty),*) -> $answer:ty;)*) => {
        #[async_trait]
        impl Host for Idle {
            $(async fn $name(&self, $(_: $argument),*) -> Result<$answer> { unreachable!() })*

            async fn settle(&self, _: &str, _: &str) -> Result<()> {
                *self.changed.lock().unwrap() = true;
                Ok(())
            }

            fn nodes(&self, _: &str) -> Result<Vec<Node>> { unreachable!() }
            fn report(&self, _: Report) -> Result<()> { unreachable!() }
        }
    };
}

idle_host! {
    run(Command) -> Output;
    is_owed(&str, &str) -> bool;
    owe(&str, &str) -> ();
    stat(&File) -> Option<Metadata>;
    read(&File) -> Option<Vec<u8>>;
    read_secret(&File) -> Option<Secret>;
    sha256(&File) -> Option<String>;
    entries(&File) -> Option<Vec<String>>;
    change_file(&File, FileChange) -> bool;
    kube_get(&Objects) -> Option<Json>;
    kube_list(&Objects) -> Vec<Json>;
    kube_wait(&Objects, &str, Duration) -> ();
    kube_change(KubeChange) -> bool;
    kube_manifests(garboard_effect::Manifests, garboard_effect::ManifestsOp) -> Json;
    kube_create(Json, Intent) -> Json;
    kube_logs(&Pod, u32) -> String;
    kube_server_info(&str) -> String;
    kube_publish(Connection) -> ();
    send(Request) -> Response;
    state_get(&Store, &str) -> Option<Value>;
    state_set(&Store, &str, Option<Value>) -> ();
    state_swap(&Store, &str, Option<Vec<u8>>, Option<Value>) -> bool;
    state_keys(&Store, &str) -> Vec<String>;
    derive(SecretOp) -> Value;
    check(&Secret) -> ();
    equal(&Secret, &Secret) -> bool;
    reveal(&Secret) -> Vec<u8>;
    wait_again(&Wait, &str) -> ();
    destroy(&str) -> ();
    disrupt(&str) -> ();
}
