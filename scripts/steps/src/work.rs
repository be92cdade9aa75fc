//! A step's operation, and its arguments as they were written.

use garboard_operations::template::Scope;
use garboard_sdk::{
    json,
    operations::{self, Call, Operation},
    prelude::*,
};

use crate::{
    render,
    schema::{self, OPTIONS, Shape},
    settings::{Map, Step},
};

/// Keys of a step that steps read themselves. The other [`OPTIONS`] are arguments of its operation, if that has them.
const OWN: [&str; 4] = ["unless", "then", "operation", "with"];

pub struct Work {
    /// A bundled operation's name, or `ID/NAME`.
    pub name: String,
    pub needs_node: bool,
    /// `None` for another module's.
    bundled: Option<Operation>,
    schema: Json,
    pub written: Map,
    /// Where the arguments stand in the step.
    pointer: String,
    /// The arguments that stand elsewhere.
    moved: Vec<(String, String)>,
}

impl Work {
    /// A mistake's pointer starts at the step.
    pub fn of(step: &Step) -> Result<Self> {
        let is_work =
            |key: &&String| (*key == "operation" || !OPTIONS.contains(&&***key)) && step.key(key).is_some();
        let mut keys: Vec<_> = step.rest.0.keys().filter(is_work).collect();
        keys.sort_by_key(|key| *key != "run");
        let mut work = match keys[..] {
            [key] if key == "operation" => Self::foreign(step)?,
            [key] => Self::bundled(step, key)?,
            [one, other, ..] => {
                let why = format!("it has both `{one}` and `{other}`; make two steps of it");
                return Err(Error::in_settings(format!("/{other}"), why));
            }
            [] => {
                let names: Vec<_> = garboard_operations::all().iter().map(Operation::name).collect();
                bail!(Code::Invalid, "it needs one of {}, or `operation`", names.join(", "));
            }
        };
        for key in OPTIONS.into_iter().filter(|key| !OWN.contains(key)) {
            step.key(key).map_or(Ok(()), |value| work.take(key, value))?;
        }
        let timeout = step.timeout.map(|timeout| ("timeout", json!(timeout)));
        for (key, value) in timeout.into_iter().chain(step.result.as_ref().map(|_| ("capture", true.into())))
        {
            if work.bundled.is_some() && work.shape().has_field(key) {
                work.written.entry(key).or_insert(value);
            }
        }
        Ok(work)
    }

    fn bundled(step: &Step, key: &str) -> Result<Self> {
        if step.key("with").is_some() {
            return Err(Error::in_settings(
                "/with",
                format!("`with` goes with `operation`, not with `{key}`"),
            ));
        }
        let operation = garboard_operations::all().into_iter().find(|operation| operation.name() == key);
        let operation = operation.with_context(|| format!("there is no operation `{key}`"))?;
        let (schema, value, pointer) = (operation.arguments(), &step.rest.0[key], format!("/{key}"));
        let (written, moved) = match (value, schema::short_key(&schema)) {
            (Json::Object(fields), _) if render::text_of(value).is_none() => (fields.clone(), Vec::new()),
            (_, short) => {
                let short = short.unwrap_or_default().to_owned();
                (Map::from_iter([(short.clone(), value.clone())]), vec![(short, pointer.clone())])
            }
        };
        let needs_node = operation.needs_node();
        Ok(Self { name: key.into(), needs_node, bundled: Some(operation), schema, written, pointer, moved })
    }

    fn foreign(step: &Step) -> Result<Self> {
        let name = json::text(&step.rest.0["operation"]);
        let mut described = operations::describe(name).map_err(render::at("/operation"))?;
        Ok(Self {
            name: name.into(),
            needs_node: described["needs_node"] == true,
            bundled: None,
            schema: described["arguments"].take(),
            written: step.key("with").and_then(Json::as_object).cloned().unwrap_or_default(),
            pointer: "/with".into(),
            moved: Vec::new(),
        })
    }

    /// Makes a key of the step an argument.
    fn take(&mut self, key: &str, value: &Json) -> Result<()> {
        let refuse = |why: String| Err(Error::in_settings(format!("/{key}"), why));
        if self.bundled.is_none() || !self.shape().has_field(key) {
            // It is also for `unless` and `then`.
            if key == "env" && self.needs_node {
                return Ok(());
            }
            let takes_it = |operation: &Operation| Shape::of(&operation.arguments()).has_field(key);
            let names: Vec<_> =
                garboard_operations::all().into_iter().filter(takes_it).map(|it| it.name()).collect();
            return refuse(format!("`{key}` goes with `{}`, not with `{}`", names.join("` or `"), self.name));
        }
        if self.written.insert(key.into(), value.clone()).is_some() {
            return refuse(format!("`{key}` stands both in `{}` and beside it; keep one", self.name));
        }
        self.moved.push((key.into(), format!("/{key}")));
        Ok(())
    }

    pub fn shape(&self) -> Shape<'_> {
        Shape::of(&self.schema)
    }

    /// The argument that says best what it works on.
    pub fn subject(&self) -> Option<&Json> {
        let keys = schema::short_key(&self.schema).into_iter().chain(["path", "name", "url"]);
        keys.into_iter().find_map(|key| self.written.get(key))
    }

    /// The files and folders on the operator's machine that these arguments name.
    pub fn local_paths(&self, arguments: &Json) -> Vec<String> {
        let found = ["path", "template"].into_iter().flat_map(|kind| self.shape().locals(kind, arguments));
        found.map(|(_, path)| path).collect()
    }

    pub fn is_rendered(&self) -> bool {
        self.written.values().any(|value| !render::texts_in(value).is_empty())
    }

    pub fn arguments(&self, scope: &Scope) -> Result<Json> {
        arguments(&self.written, &self.shape(), scope).map_err(|error| self.locate(error))
    }

    /// Checks arguments, and touches nothing. Another module's can be checked only while stages are listed.
    pub fn verify(&self, call: &Call, arguments: &Json) -> Result<()> {
        let checked = match &self.bundled {
            Some(operation) => operation.verify(call, arguments),
            None if run::stage().is_empty() => call.run(&self.name, arguments).map(drop),
            None => Ok(()),
        };
        checked.map_err(|error| self.locate(error))
    }

    /// Checks arguments that are the same for all nodes.
    pub fn verify_anywhere(&self) -> Result<()> {
        let node = match &self.bundled {
            Some(_) => Some(Node::default()),
            None => inventory::nodes("all")?.into_iter().next(),
        };
        if self.needs_node && node.is_none() {
            return Ok(());
        }
        self.verify(&Call { node, ..Call::default() }, &self.written.clone().into())
    }

    pub fn perform(&self, call: &Call, arguments: &Json) -> Result<Json> {
        match &self.bundled {
            Some(operation) => operation.perform(call, arguments),
            None => call.run(&self.name, arguments),
        }
    }

    /// Turns a pointer into the arguments into one into the step.
    pub fn locate(&self, error: Error) -> Error {
        let pointer = render::pointer_of(&error);
        let moved = self.moved.iter().find_map(|(key, place)| {
            let rest = pointer.strip_prefix('/')?.strip_prefix(key.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then(|| format!("{place}{rest}"))
        });
        match moved {
            Some(pointer) => error.with_details(json!({ "pointer": pointer })),
            None => render::at(&self.pointer)(error),
        }
    }
}

/// Renders a map of arguments. `env` is never itself a `{ render: TEXT }`, since a variable may have that name.
pub fn arguments(written: &Map, shape: &Shape, scope: &Scope) -> Result<Json> {
    let mut written = written.clone();
    let variables = written.remove("env");
    let mut made = render::fields(&written, shape, scope)?;
    if let Some(Json::Object(variables)) = variables {
        let variables = render::fields(&variables, &shape.field("env"), scope).map_err(render::at("/env"))?;
        made.insert("env".into(), variables.into());
    }
    Ok(made.into())
}
