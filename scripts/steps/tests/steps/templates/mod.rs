//! Templates and expressions, run by a workflow that does nothing else.

mod as_ansible;
mod mistakes;
mod names;
mod rehearsals;
mod secrets;

use std::collections::BTreeMap;

use garboard_operations::template::{Scope, results};
use garboard_sdk::{
    operations::Call,
    prelude::*,
    testing::{Bed, Outcome},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    vars: BTreeMap<String, Json>,
    /// A var of this name, since only a setting that asks for a secret gets a handle.
    password: Option<Secret>,
    /// By `NODE/NAME`, or by `/NAME` for one that all see.
    results: BTreeMap<String, Json>,
    /// Makes it a rehearsal.
    unknown: Option<Vec<String>>,
    /// One of `file`, `text`, `json`, `expression` and `condition`.
    how: String,
    source: String,
}

/// Writes what it gets to the file `out`.
fn render(node: &Node, settings: &Settings) -> Result<()> {
    for (key, result) in &settings.results {
        let (owner, name) = key.split_once('/').unwrap();
        results::save(Some(owner).filter(|owner| !owner.is_empty()), name, result)?;
    }
    let mut call = settings.vars.iter().fold(Call::on(node), |call, (name, value)| call.var(name, value));
    if let Some(password) = &settings.password {
        call = call.var("password", password).var("db", json!([{ "name": "app", "password": password }]));
    }
    let scope = match &settings.unknown {
        Some(unknown) => Scope::rehearsing(&call, &unknown.iter().cloned().collect()),
        None => Scope::of(&call),
    };
    let source = &settings.source;
    let content = match settings.how.as_str() {
        "file" => scope.render_file(source)?,
        "text" => scope.render(source)?,
        "json" => garboard_sdk::secrets::fill_json(&scope.render_json(source)?)?,
        "expression" => scope.evaluate(source)?.to_string().into(),
        _ => scope.holds(source)?.to_string().into(),
    };
    node.file("out").write(content).map(drop)
}

fn workflow() -> Workflow<Settings> {
    Workflow::new("templates", "1.0.0")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Read, ["."])
        .action(Action::new("apply", "Render").stages([Stage::each("render", render)]))
}

const FIRST: &str = "db-1.example.com";
const SECOND: &str = "db-2.example.com";

/// The inventory of corpus/hosts.ini. Only the first node renders.
struct Lab(Bed);

impl Lab {
    fn new(settings: Json) -> Self {
        let mut bed = Bed::new(workflow, settings);
        bed.add_node(FIRST, ["db", "web"]).info.vars.insert("weight".into(), 1.into());
        bed.add_node(SECOND, ["db"]).info.vars.insert("weight".into(), 2.into());
        bed.chosen = Some(vec![FIRST.into()]);
        Self(bed)
    }

    fn with_vars(vars: Json) -> Self {
        Self::new(json!({ "vars": vars }))
    }

    fn outcome(&mut self, how: &str, source: &str) -> Outcome {
        self.0.settings["how"] = how.into();
        self.0.settings["source"] = source.into();
        self.0.apply()
    }

    fn run(&mut self, how: &str, source: &str) -> Result<String> {
        let error = self.outcome(how, source).error;
        error.map_or_else(
            || Ok(String::from_utf8(self.0.node(FIRST).files["out"].content.clone()).unwrap()),
            Err,
        )
    }

    fn file(&mut self, content: impl Into<Vec<u8>>) -> Result<String> {
        self.0.world.operator.write("templates/app.j2", content);
        self.run("file", "templates/app.j2")
    }

    #[track_caller]
    fn text(&mut self, text: &str) -> String {
        self.run("text", text).unwrap()
    }

    /// Asserts that a template is a mistake, whose message has these words.
    #[track_caller]
    fn refuses(&mut self, template: &str, words: &str) {
        let error = self.file(template).expect_err(template);
        assert!(error.code == Code::Invalid && error.message.contains(words), "{template}: {error:?}");
    }
}
