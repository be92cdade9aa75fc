//! From JSON Schemas to the model. What has no type in every language becomes "anything".

use garboard_effect::{self as effect, Code, Result};
use serde_json::Value as Json;

use super::{
    model::{Field, Kind, Module, Operation, Record},
    text::{Names, is_plain, pascal, prose},
};

/// A schema may refer to itself, and so multiply.
const DEEPEST: usize = 16;
const MOST_VISITS: usize = 20_000;

/// Types that the wrappers import.
const IMPORTED: &str = "BTreeMap CallOptions IntoIterator NotRequired TypedDict";

pub fn read(owner: &str, offered: &[effect::Operation]) -> Result<Module> {
    let mut module = Module { owner: owner.into(), operations: Vec::new(), left_out: Vec::new() };
    let mut reader =
        Reader { root: &Json::Null, names: Names::besides(IMPORTED), visits: 0, inside: Vec::new() };
    // Functions get their names before any type does.
    let offered = offered.iter().filter(|offer| is_plain(&offer.name));
    let titled: Vec<_> = offered.map(|offer| (offer, reader.names.take(pascal(&offer.name)))).collect();
    for (offer, title) in titled {
        let Some(arguments) = reader.whole(&offer.arguments, &title, "Arguments") else {
            module.left_out.push(offer.name.clone());
            continue;
        };
        let result = reader.whole(&offer.result, &title, "Result");
        let result = result
            .unwrap_or_else(|| Record { name: reader.names.take(format!("{title}Result")), fields: vec![] });
        module.operations.push(Operation {
            name: offer.name.clone(),
            title,
            summary: prose(&offer.summary),
            needs_node: offer.needs_node,
            short: offer.arguments["x-short"].as_str().filter(|key| is_plain(key)).map(String::from),
            arguments,
            result,
        });
    }
    if reader.visits > MOST_VISITS {
        return Err(Code::Invalid.with(format!("the schemas of {owner} have more than {MOST_VISITS} parts")));
    }
    Ok(module)
}

struct Reader<'a> {
    root: &'a Json,
    names: Names,
    visits: usize,
    /// The schemas that are being read.
    inside: Vec<&'a Json>,
}

impl<'a> Reader<'a> {
    fn whole(&mut self, schema: &'a Json, title: &str, ending: &str) -> Option<Record> {
        self.root = schema;
        self.inside = vec![schema];
        self.record(self.target(schema).unwrap_or(schema), title, ending)
    }

    fn target(&self, schema: &Json) -> Option<&'a Json> {
        self.root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
    }

    /// `stem` starts its name, and those of the types within it.
    fn record(&mut self, schema: &'a Json, stem: &str, ending: &str) -> Option<Record> {
        let properties = schema["properties"].as_object();
        self.visits += properties.map_or(0, |all| all.len()) + items(&schema["required"]).count();
        let is_empty = properties.is_none() && schema["additionalProperties"] == false;
        if !is_empty && !properties?.keys().all(|key| is_plain(key)) {
            return None;
        }
        let required: Vec<_> = items(&schema["required"]).filter_map(Json::as_str).collect();
        let place = |key: &str| required.iter().position(|other| *other == key);
        let mut fields = Vec::new();
        for (key, property) in properties.into_iter().flatten() {
            if self.visits > MOST_VISITS {
                break;
            }
            let default = &property["default"];
            fields.push(Field {
                key: key.clone(),
                about: about(property),
                kind: self.kind(property, &format!("{stem}{}", pascal(key))),
                is_required: place(key).is_some(),
                defaults_to_zero: *default == false || *default == 0,
            });
        }
        fields.sort_by_cached_key(|field| place(&field.key).unwrap_or(usize::MAX));
        Some(Record { name: self.names.take(format!("{stem}{ending}")), fields })
    }

    fn kind(&mut self, schema: &'a Json, name: &str) -> Kind {
        self.visits += 1;
        let holds_itself = self.inside.iter().any(|outer| std::ptr::eq(*outer, schema));
        if holds_itself || self.inside.len() > DEEPEST || self.visits > MOST_VISITS {
            return Kind::Any;
        }
        self.inside.push(schema);
        let kind = self.shape(schema, name);
        self.inside.pop();
        kind
    }

    fn shape(&mut self, schema: &'a Json, name: &str) -> Kind {
        if let Some(target) = self.target(schema) {
            return self.kind(target, name);
        }
        let alternatives = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
        let alternatives: Vec<_> = alternatives.filter(|it| it["type"] != "null").collect();
        self.visits += alternatives.len() + items(&schema["enum"]).count();
        if let Some(words) =
            words(if alternatives.is_empty() { std::slice::from_ref(&schema) } else { &alternatives })
        {
            return Kind::Words { name: self.names.take(name.into()), words };
        }
        match alternatives[..] {
            [] => {}
            [only] => return self.kind(only, name),
            [one, many] if many["items"] == *one => return Kind::OneOrMany(self.kind(one, name).into()),
            [one, other] if one["type"] == "string" && is_secret(other) => return Kind::Value,
            [one, other] if is_secret(one) && other["type"] == "string" => return Kind::Value,
            _ => return Kind::Any,
        }
        let types = items(&schema["type"]).chain([&schema["type"]]).filter_map(Json::as_str);
        match types.filter(|it| *it != "null").collect::<Vec<_>>()[..] {
            ["object"] if is_secret(schema) => Kind::Secret,
            _ if is_secret(schema) => Kind::Value,
            ["string"] => Kind::Text,
            ["integer"] => Kind::Whole,
            ["number"] => Kind::Number,
            ["boolean"] => Kind::Flag,
            ["array"] => Kind::List(self.kind(&schema["items"], name).into()),
            ["object"] if schema["properties"].is_object() => {
                self.record(schema, name, "").map_or_else(|| Kind::Map(Kind::Any.into()), Kind::Record)
            }
            ["object"] => Kind::Map(self.kind(&schema["additionalProperties"], name).into()),
            _ => Kind::Any,
        }
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn is_secret(schema: &Json) -> bool {
    schema["properties"].as_object().is_some_and(|properties| properties.keys().eq(["secret"]))
        && items(&schema["required"]).any(|key| key == "secret")
}

/// What these alternatives allow, if that is only plain words.
fn words(alternatives: &[&Json]) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for schema in alternatives {
        schema.get("enum").or(schema.get("const"))?;
        for word in items(&schema["enum"]).chain(schema.get("const")).filter(|word| !word.is_null()) {
            words.push(word.as_str().filter(|word| is_plain(word))?.to_owned());
        }
    }
    (!words.is_empty()).then_some(words)
}

fn about(property: &Json) -> String {
    let mut about = property["description"].as_str().unwrap_or_default().to_owned();
    let default = &property["default"];
    if default.is_string() && default != "" || default.is_number() || *default == true {
        about += &format!(" The default is {default}.");
    }
    if let example @ Json::String(_) = &property["examples"][0] {
        about += &format!(" Written like {example}.");
    }
    prose(&about)
}
