//! Makes a stage's calls in order, and reports each.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::call::{self, Call};
use crate::host::{exec::Job, http::Exchange, report, state::Store, types::Error};
use crate::{exec, files, http, kubectl, small};

pub enum Started {
    Job(Job),
    Exchange(Exchange),
}

pub type Pending = BTreeMap<String, Started>;

pub struct Play<'a> {
    request: &'a Json,
    results: BTreeMap<String, Json>,
    pending: Pending,
}

impl<'a> Play<'a> {
    pub fn new(request: &'a Json) -> Self {
        Self { request, results: BTreeMap::new(), pending: Pending::new() }
    }

    pub fn perform_all(mut self, calls: &Json) -> Result<(), Error> {
        calls.as_array().into_iter().flatten().try_for_each(|written| self.perform(written))
    }

    fn node(&self) -> &'a Json {
        &self.request["node"]["name"]
    }

    fn perform(&mut self, written: &Json) -> Result<(), Error> {
        let is_met = |key| written.get(key).map(|condition| is_yes(&self.resolve(condition)));
        let is_elsewhere = written.get("on").is_some_and(|node| node != self.node());
        if is_elsewhere || is_met("if") == Some(false) || is_met("unless") == Some(true) {
            return Ok(());
        }
        let mut call = Call::new(self.resolve(written), self.node());
        let mut note = json!({ "call": written.to_string().chars().take(200).collect::<String>() });
        for key in ["as", "gives", "fails", "saying", "try", "on", "if", "unless"] {
            if let Some(value) = call.take(key) {
                note[key] = value;
            }
        }
        let result = self.dispatch(call);
        match &result {
            Ok(answer) => note["ok"] = answer.clone(),
            Err(error) => note["error"] = call::shown_error(error),
        }
        report::note(&note.to_string());
        if let Some(name) = note["as"].as_str() {
            self.remember(name, result.clone().unwrap_or_else(|_| json!({ "error": note["error"] })))?;
        }
        if note["try"] == true || note["fails"].is_string() { Ok(()) } else { result.map(drop) }
    }

    fn dispatch(&mut self, mut call: Call) -> Result<Json, Error> {
        let mut answer = self.own(&mut call)?;
        for interface in [exec::perform, http::perform] {
            answer = answer.map_or_else(|| interface(&mut call, &mut self.pending), |done| Ok(Some(done)))?;
        }
        for interface in [files::perform, kubectl::perform, small::state, small::secrets, small::others] {
            answer = answer.map_or_else(|| interface(&mut call), |done| Ok(Some(done)))?;
        }
        call.finish();
        Ok(answer.expect("the call is empty"))
    }

    fn own(&mut self, call: &mut Call) -> call::Answer {
        let Some((verb, subject)) = call.verb("wait poll") else { return Ok(None) };
        if verb == "wait" {
            return Ok(Some(match self.pending.get(&call::text(subject)).expect("nothing has that name") {
                Started::Job(job) => exec::shown(job.wait()?),
                Started::Exchange(exchange) => http::shown(exchange.wait()?),
            }));
        }
        let (timeout, interval) = (call.number("timeout"), call.number("interval"));
        let what = call.text_or("what", "the call");
        let wait = report::Wait::new(&what, timeout.unwrap_or(120_000), interval.unwrap_or(50));
        loop {
            match self.dispatch(Call::new(subject.clone(), self.node())) {
                Ok(answer) if is_yes(&answer) => return Ok(Some(answer)),
                Ok(answer) => wait.again(&answer.to_string())?,
                Err(error) => wait.again(&error.message)?,
            }
        }
    }

    /// Only what some call refers to goes into the `this-run` store, for later stages.
    fn remember(&mut self, name: &str, result: Json) -> Result<(), Error> {
        let settings = self.request["settings"].to_string();
        if ['"', '/'].iter().any(|end| settings.contains(&format!("\"result\":\"{name}{end}"))) {
            let stored = call::value(result.to_string().into());
            self.keys(name).iter().try_for_each(|key| Store::this_run().set(key, Some(&stored)))?;
        }
        self.results.insert(name.into(), result);
        Ok(())
    }

    fn keys(&self, name: &str) -> [String; 2] {
        [format!("result/{name}/{}", self.node()), format!("result/{name}")]
    }

    fn recall(&self, name: &str) -> Json {
        let stored = || self.keys(name).iter().find_map(|key| Store::this_run().get(key).ok()?);
        let found = self
            .results
            .get(name)
            .cloned()
            .or_else(|| Some(call::parse(&call::text(call::shown(stored()?)))));
        found.unwrap_or_else(|| panic!("no result is named {name}"))
    }

    fn resolve(&self, json: &Json) -> Json {
        let part = |whole: &Json, pointer| whole.pointer(pointer).cloned().unwrap_or_default();
        match (json, json["result"].as_str(), json["request"].as_str()) {
            (Json::Object(keys), Some(path), _) if keys.len() == 1 => {
                let (name, pointer) = path.split_at(path.find('/').unwrap_or(path.len()));
                part(&self.recall(name), pointer)
            }
            (Json::Object(keys), _, Some(pointer)) if keys.len() == 1 => part(self.request, pointer),
            (Json::Object(keys), ..) => keys.iter().map(|(key, json)| (key, self.resolve(json))).collect(),
            (Json::Array(items), ..) => items.iter().map(|json| self.resolve(json)).collect(),
            _ => json.clone(),
        }
    }
}

fn is_yes(json: &Json) -> bool {
    !(json.is_null() || *json == false || *json == 0)
}
