//! Checks settings against a module's JSON Schema, which is a stranger's input like the module itself.

use garboard_effect::{Code, Error, Result};
use jsonschema::Validator;
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use crate::{
    doubts::Doubts,
    explain::{self, Fault, Problem, escape},
};

const MAX_VISITS: usize = 5_000_000;
const MAX_DEPTH: usize = 200;
/// In one message about an operation's arguments.
const MAX_PROBLEMS: usize = 5;

pub(crate) struct Schema<'a>(Option<(&'a Json, Validator)>);

impl<'a> Schema<'a> {
    pub fn new(schema: Option<&'a Json>) -> Result<Self> {
        let compile = |schema| Ok((schema, jsonschema::options().offline().build(schema).map_err(unusable)?));
        schema.map(compile).transpose().map(Self)
    }

    /// Each problem, with the JSON pointer of what it is about. A key with nothing after it is
    /// taken out of the settings, unless the schema has a meaning for null there.
    ///
    /// What only the environment can judge goes to `doubts`.
    pub fn check(&self, settings: &mut Json, doubts: &mut Doubts) -> Result<Vec<(String, String)>> {
        let Some((root, validator)) = &self.0 else {
            let keys = settings.as_object().into_iter().flat_map(|map| map.keys());
            return Ok(keys
                .map(|key| (format!("/{}", escape(key)), "the module takes no settings".into()))
                .collect());
        };
        Rehearsal { root, visits: 0, pointer: String::new(), doubts }.visit(root, settings, 0)?;
        loop {
            let problems: Vec<_> =
                validator.iter_errors(settings).flat_map(|error| explain::problems(&error, root)).collect();
            if problems.iter().filter(|problem| remove_empty_key(settings, problem).is_some()).count() == 0 {
                return Ok(problems
                    .into_iter()
                    .map(|problem| (problem.pointer.clone(), problem.advice(settings)))
                    .collect());
            }
        }
    }
}

/// Holds an operation's arguments to its schema, so that an SDK needs to check them no more than its settings.
/// One that is null is taken out, unless the schema has a meaning for that.
pub fn check_arguments(schema: &Json, arguments: &mut Json) -> Result<()> {
    let mut written = as_written(arguments);
    let problems = Schema::new(Some(schema))?.check(&mut written, &mut Doubts::default())?;
    if let Some(pointer) = problems.iter().map(|(pointer, _)| pointer).max_by_key(|pointer| pointer.len()) {
        let told = problems.iter().take(MAX_PROBLEMS).map(|(pointer, problem)| {
            match explain::unescape(&pointer.trim_start_matches('/').replace('/', ".")) {
                path if path.is_empty() => problem.clone(),
                path => format!("`{path}`: {problem}"),
            }
        });
        let error = Code::Invalid.with(format!("bad arguments: {}", told.collect::<Vec<_>>().join("; ")));
        return Err(error.with_details(serde_json::json!({ "pointer": pointer })));
    }
    if let Json::Object(members) = arguments {
        members.retain(|key, _| written.get(key).is_some());
    }
    Ok(())
}

/// A schema knows a secret as the operator writes it, and not as a handle.
fn as_written(value: &Json) -> Json {
    match value {
        Json::Object(members) if members.keys().eq(["$secret"]) => serde_json::json!({ "secret": "handle" }),
        Json::Object(members) => members.iter().map(|(key, it)| (key.clone(), as_written(it))).collect(),
        Json::Array(items) => items.iter().map(as_written).collect(),
        other => other.clone(),
    }
}

fn remove_empty_key(settings: &mut Json, problem: &Problem) -> Option<Json> {
    if !matches!(problem.fault, Fault::Expected(_)) || !settings.pointer(&problem.pointer)?.is_null() {
        return None;
    }
    let (parent, key) = problem.pointer.rsplit_once('/')?;
    settings.pointer_mut(parent)?.as_object_mut()?.remove(&explain::unescape(key))
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Code::Invalid.with(format!("the module's schema can't be used, which its author must fix: {why}"))
}

/// Counts the most work that checking could take. A few `$ref`s can double it at every level, and
/// the validator can't be interrupted. On its way it shows `doubts` each value with each of its schemas.
struct Rehearsal<'a> {
    root: &'a Json,
    visits: usize,
    /// Of the value that is being visited.
    pointer: String,
    doubts: &'a mut Doubts,
}

impl<'a> Rehearsal<'a> {
    fn descend(&mut self, schema: &Json, key: &str, value: &Json, depth: usize) -> Result<()> {
        let length = self.pointer.len();
        self.pointer.extend(["/", &escape(key)]);
        self.visit(schema, value, depth)?;
        self.pointer.truncate(length);
        Ok(())
    }

    fn visit(&mut self, schema: &Json, value: &Json, depth: usize) -> Result<()> {
        self.visits += 1;
        if self.visits > MAX_VISITS || depth > MAX_DEPTH {
            return Err(unusable("its `$ref`s go round in a circle, or multiply the work beyond the limit"));
        }
        let depth = depth + 1;
        if let Json::Array(schemas) = schema {
            return schemas.iter().try_for_each(|schema| self.visit(schema, value, depth));
        }
        self.doubts.note(&self.pointer, schema, value);
        let fields = || value.as_object().into_iter().flatten();
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let mut named = inner.as_object().into_iter().flat_map(|map| map.values());
            match keyword.as_str() {
                "$ref" => self.visit(self.resolve(inner)?, value, depth)?,
                "$dynamicRef" | "$recursiveRef" => return Err(unusable(format!("it uses `{keyword}`"))),
                "$id" | "id" if !std::ptr::eq(schema, self.root) => {
                    return Err(unusable("it has an inner `$id`"));
                }
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.visit(inner, value, depth)?
                }
                "dependentSchemas" | "dependencies" => {
                    named.try_for_each(|inner| self.visit(inner, value, depth))?
                }
                "properties" => fields()
                    .filter_map(|(key, field)| Some((inner.get(key)?, key, field)))
                    .try_for_each(|(inner, key, field)| self.descend(inner, key, field, depth))?,
                "patternProperties" => named.try_for_each(|inner| {
                    fields().try_for_each(|(key, field)| self.descend(inner, key, field, depth))
                })?,
                "additionalProperties" | "unevaluatedProperties" | "propertyNames" => {
                    fields().try_for_each(|(key, field)| self.descend(inner, key, field, depth))?;
                }
                "items" | "prefixItems" | "additionalItems" | "unevaluatedItems" | "contains" => {
                    value
                        .as_array()
                        .into_iter()
                        .flatten()
                        .enumerate()
                        .try_for_each(|(index, item)| self.descend(inner, &index.to_string(), item, depth))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn resolve(&self, reference: &Json) -> Result<&'a Json> {
        let pointer = reference.as_str().and_then(|reference| reference.strip_prefix('#'));
        let found =
            pointer.and_then(|pointer| self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy()));
        found
            .ok_or_else(|| unusable(format!("the `$ref` {reference} is not a `#/…` pointer into the schema")))
    }
}
