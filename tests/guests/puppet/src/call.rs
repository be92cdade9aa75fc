//! One call's keys, and the JSON form of values. A malformed call panics, so `try` never hides it.

use serde_json::{Map, Value as Json, json};

use crate::host::types::{Error, Intent, Secret, Value};

/// `None` if the call is for another interface.
pub type Answer = Result<Option<Json>, Error>;

/// Each key is taken as it is used, so that a misspelt one is left over.
pub struct Call {
    keys: Map<String, Json>,
    task_node: Json,
}

impl Call {
    pub fn new(call: Json, task_node: &Json) -> Self {
        let Json::Object(keys) = call else { panic!("a call is a map, unlike {call}") };
        Self { keys, task_node: task_node.clone() }
    }

    /// The calls in a list under this key.
    pub fn batch(&mut self, key: &str) -> Option<Vec<Self>> {
        Some(items(self.take(key)?).into_iter().map(|call| Self::new(call, &self.task_node)).collect())
    }

    pub fn take(&mut self, key: &str) -> Option<Json> {
        self.keys.remove(key)
    }

    /// The first of these keys that the call has, with its value.
    pub fn verb(&mut self, verbs: &'static str) -> Option<(&'static str, Json)> {
        verbs.split(' ').find_map(|verb| Some((verb, self.take(verb)?)))
    }

    pub fn need(&mut self, key: &str) -> Json {
        self.take(key).unwrap_or_else(|| panic!("the call needs `{key}`"))
    }

    pub fn text(&mut self, key: &str) -> Option<String> {
        self.take(key).map(text)
    }

    pub fn text_or(&mut self, key: &str, default: &str) -> String {
        self.text(key).unwrap_or_else(|| default.into())
    }

    /// One text, or a list of them.
    pub fn texts(&mut self, key: &str) -> Vec<String> {
        texts(self.take(key).unwrap_or_default())
    }

    pub fn number(&mut self, key: &str) -> Option<u64> {
        self.take(key).map(number)
    }

    pub fn flag(&mut self, key: &str) -> bool {
        self.take(key).is_some_and(|flag| flag == true)
    }

    pub fn value(&mut self, key: &str) -> Option<Value> {
        self.take(key).filter(|json| !json.is_null()).map(value)
    }

    pub fn named_values(&mut self, key: &str) -> Vec<(String, Value)> {
        let map = self.take(key).map(|map| Self::new(map, &Json::Null).keys).unwrap_or_default();
        map.into_iter().map(|(name, json)| (name, value(json))).collect()
    }

    pub fn node(&mut self) -> String {
        self.text("node").or(self.task_node.as_str().map(Into::into)).expect("the call needs `node`")
    }

    pub fn intent(&mut self, default: Intent) -> Intent {
        match self.text("intent").as_deref() {
            None => default,
            Some("observe") => Intent::Observe,
            Some("change") => Intent::Change,
            Some(other) => panic!("`{other}` is no intent"),
        }
    }

    pub fn finish(self) {
        assert!(self.keys.is_empty(), "the call has unknown keys: {}", Json::from(self.keys));
    }
}

pub fn parse(text: &str) -> Json {
    serde_json::from_str(text).expect("the host sends JSON")
}

pub fn text(json: Json) -> String {
    if let Json::String(text) = json { text } else { json.to_string() }
}

pub fn number(json: Json) -> u64 {
    json.as_u64().unwrap_or_else(|| panic!("{json} is no number"))
}

pub fn items(json: Json) -> Vec<Json> {
    match json {
        Json::Array(items) => items,
        Json::Null => Vec::new(),
        one => vec![one],
    }
}

pub fn texts(json: Json) -> Vec<String> {
    items(json).into_iter().map(text).collect()
}

pub fn pair(json: Json) -> [Json; 2] {
    items(json).try_into().expect("a list of two")
}

/// The two sides of the last slash.
pub fn split(json: Json) -> (String, String) {
    let whole = text(json);
    let (start, end) = whole.rsplit_once('/').unwrap_or_else(|| panic!("{whole} has no slash"));
    (start.into(), end.into())
}

pub fn value(json: Json) -> Value {
    if let Some(handle) = json["$secret"].as_str() {
        return Value::Secret(Secret { handle: handle.into() });
    }
    let byte = |pair: &[u8]| u8::from_str_radix(&String::from_utf8_lossy(pair), 16).expect("hex digits");
    Value::Plain(match json["hex"].as_str() {
        Some(hex) => hex.as_bytes().chunks(2).map(byte).collect(),
        None => text(json).into(),
    })
}

pub fn secret(json: Json) -> Secret {
    let Value::Secret(secret) = value(json) else { panic!("the call needs a secret") };
    secret
}

pub fn shown_bytes(bytes: Vec<u8>) -> Json {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    String::from_utf8(bytes).map_or_else(|error| json!({ "hex": hex(error.as_bytes()) }), Json::from)
}

pub fn shown_secret(secret: Secret) -> Json {
    json!({ "$secret": secret.handle })
}

pub fn shown(value: Value) -> Json {
    match value {
        Value::Plain(bytes) => shown_bytes(bytes),
        Value::Secret(secret) => shown_secret(secret),
    }
}

pub fn shown_error(error: &Error) -> Json {
    json!({ "code": error.code, "message": error.message, "details": error.details.as_deref().map(parse) })
}

pub fn shown_each<T>(results: Vec<Result<T, Error>>, show: impl Fn(T) -> Json) -> Json {
    let one = |result: Result<T, Error>| result.map_or_else(|e| json!({ "error": shown_error(&e) }), &show);
    results.into_iter().map(one).collect()
}
