//! Says what is wrong with a setting, in an operator's words and not the schema's.

use std::fmt;

use garboard_environment::suggest;
use jsonschema::{
    JsonType, ValidationError,
    error::{TypeKind, ValidationErrorKind as Kind},
};
use serde_json::Value as Json;

pub(crate) struct Problem {
    pub pointer: String,
    pub fault: Fault,
}

impl Problem {
    pub fn advice(&self, settings: &Json) -> String {
        match (&self.fault, settings.pointer(&self.pointer)) {
            (Fault::Expected(choices), Some(value @ (Json::Number(_) | Json::Bool(_))))
                if choices.iter().any(|choice| choice == TEXT) =>
            {
                format!("{}; quote it, as in \"{value}\"", self.fault)
            }
            (fault, _) => fault.to_string(),
        }
    }
}

pub(crate) enum Fault {
    /// It is none of these.
    Expected(Vec<String>),
    /// It has none of these keys.
    Missing(Vec<String>),
    Other(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expected(choices) => write!(f, "expected {}", any_of(choices)),
            Self::Missing(keys) => write!(f, "add {}", any_of(keys)),
            Self::Other(text) => f.write_str(text),
        }
    }
}

fn any_of(choices: &[String]) -> String {
    let mut seen = std::collections::HashSet::new();
    let choices: Vec<&str> =
        choices.iter().map(String::as_str).filter(|choice| seen.insert(*choice)).collect();
    // Null is how a schema says "optional", and is no advice.
    let useful: Vec<&str> =
        choices.iter().copied().filter(|choice| *choice != NULL || choices.len() == 1).collect();
    match useful.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => useful.concat(),
    }
}

const IMPLIED: &str = "x-implied";
const NULL: &str = "null";
const TEXT: &str = "text";

/// One step of a JSON pointer.
pub(crate) fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub(crate) fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

pub(crate) fn problems(error: &ValidationError<'_>, schema: &Json) -> Vec<Problem> {
    let pointer = error.instance_path().as_str();
    let owner = error.schema_path().as_str().rsplit_once('/').and_then(|(owner, _)| schema.pointer(owner));
    let owner = owner.unwrap_or(&Json::Null);
    let fault = match error.kind() {
        // A form that every setting may take is no advice for this one.
        Kind::Type { .. } if owner[IMPLIED] == true => Fault::Expected(Vec::new()),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let known = owner["properties"].as_object();
            let known: Vec<&str> = known.into_iter().flat_map(|map| map.keys()).map(String::as_str).collect();
            return unexpected.iter().map(|key| unknown_key(pointer, key, &known)).collect();
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            return closest(pointer, context, schema);
        }
        Kind::OneOfMultipleValid { .. } => {
            Fault::Other("it mixes forms that exclude each other; keep the keys of one".into())
        }
        Kind::Required { property } => Fault::Missing(vec![quote(property)]),
        Kind::Constant { expected_value } => Fault::Expected(vec![quote(expected_value)]),
        Kind::Enum { options } => {
            Fault::Expected(options.as_array().into_iter().flatten().map(quote).collect())
        }
        Kind::Type { kind: TypeKind::Single(one) } => Fault::Expected(vec![type_name(*one)]),
        Kind::Type { kind: TypeKind::Multiple(any) } => Fault::Expected(any.iter().map(type_name).collect()),
        _ => Fault::Other(error.masked_with("it").to_string()),
    };
    vec![Problem { pointer: pointer.into(), fault }]
}

fn unknown_key(pointer: &str, key: &str, known: &[&str]) -> Problem {
    let advice = match suggest(key, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "remove it".into(),
        None => format!("the keys here are {}", known.join(", ")),
    };
    Problem {
        pointer: format!("{pointer}/{}", escape(key)),
        fault: Fault::Other(format!("unknown key; {advice}")),
    }
}

/// Of the forms that a value may take, the problems of the one that the operator most likely meant.
fn closest(pointer: &str, forms: &[Vec<ValidationError<'_>>], schema: &Json) -> Vec<Problem> {
    let (mut expected, mut near) = (Vec::new(), Vec::new());
    for errors in forms {
        let found: Vec<Problem> = errors.iter().flat_map(|error| problems(error, schema)).collect();
        let misfits = found.iter().filter_map(|problem| match &problem.fault {
            Fault::Expected(choices) if problem.pointer == pointer => Some(choices),
            _ => None,
        });
        // Allowed values say more than their type does.
        match misfits.max_by_key(|choices| choices.iter().any(|choice| choice.starts_with('`'))) {
            Some(choices) => expected.extend(choices.iter().cloned()),
            None => near.push(found),
        }
    }
    let lacks_key =
        |problem: &Problem| problem.pointer == pointer && matches!(problem.fault, Fault::Missing(_));
    near.sort_by_key(|found| (found.iter().filter(|problem| lacks_key(problem)).count(), found.len()));

    let mut near = near.into_iter();
    let Some(mut best) = near.next() else {
        return vec![Problem { pointer: pointer.into(), fault: Fault::Expected(expected) }];
    };
    // Where forms differ only in one key or tag, any of them would do.
    for other in near {
        if let ([best], [other]) = (best.as_mut_slice(), other.as_slice())
            && best.pointer == other.pointer
            && let (Fault::Missing(ours), Fault::Missing(more))
            | (Fault::Expected(ours), Fault::Expected(more)) = (&mut best.fault, &other.fault)
        {
            ours.extend(more.iter().cloned());
        }
    }
    best
}

fn quote(value: &Json) -> String {
    match value {
        Json::Null => NULL.into(),
        Json::String(text) => format!("`{text}`"),
        other => format!("`{other}`"),
    }
}

fn type_name(kind: JsonType) -> String {
    let name = match kind {
        JsonType::Array => "a list",
        JsonType::Boolean => "true or false",
        JsonType::Integer => "a whole number",
        JsonType::Null => NULL,
        JsonType::Number => "a number",
        JsonType::Object => "a map",
        JsonType::String => TEXT,
    };
    name.into()
}
