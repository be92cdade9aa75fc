//! The kinds of value that minijinja lacks.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};

use super::errors::{Result, carried, not_known, suggestion};

/// An undefined value that knows its name. Whatever is looked up in it is itself, as in Ansible.
#[derive(Debug)]
pub struct Missing {
    sentence: String,
    /// The name, and the map in which it was looked for.
    search: Option<(String, Value)>,
}

impl Missing {
    pub fn because(sentence: String) -> Value {
        Value::from_object(Self { sentence, search: None })
    }

    /// `path` is how the template spells it.
    pub fn within(map: &Value, name: &str, path: &str) -> Value {
        let search = Some((name.into(), map.clone()));
        Value::from_object(Self { sentence: format!("`{path}` is not defined"), search })
    }

    pub fn error(&self) -> Error {
        let hint = self.search.as_ref().map(|(name, map)| {
            let keys = match map.downcast_object_ref::<Lazy>() {
                Some(lazy) => (lazy.known)(),
                None => (map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten())
                    .filter_map(|(key, _)| key.as_str().map(String::from))
                    .collect(),
            };
            suggestion(name, &keys)
        });
        Error::new(ErrorKind::UndefinedError, format!("{}{}", self.sentence, hint.unwrap_or_default()))
    }
}

impl Object for Missing {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_dyn_object(self.clone()))
    }

    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, _: &[Value]) -> Result<Value> {
        Err(self.error())
    }
}

/// Stands for a fact or a result that only the apply can give, and for whatever is looked up in it.
#[derive(Debug)]
pub struct Unknown(pub String);

impl Unknown {
    pub fn named(name: &str) -> Value {
        Value::from_object(Self(name.into()))
    }

    pub fn error(&self) -> Error {
        carried(not_known(&self.0))
    }
}

impl Object for Unknown {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_dyn_object(self.clone()))
    }

    /// A loop unpacks its items without a guard.
    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(vec![self.error().into()])
    }
}

type Getter = Box<dyn Fn(&str) -> Result<Option<Value>> + Send + Sync>;
type Lister<T> = Box<dyn Fn() -> T + Send + Sync>;

/// A map whose entries are found only when they are asked for.
pub struct Lazy {
    pub get: Getter,
    pub keys: Lister<Result<Vec<String>>>,
    /// The keys that are worth suggesting, which may be told before the apply.
    pub known: Lister<Vec<String>>,
}

impl Lazy {
    /// One whose keys are at hand.
    pub fn with_keys(
        keys: impl Fn() -> Vec<String> + Clone + Send + Sync + 'static,
        get: impl Fn(&str) -> Result<Option<Value>> + Send + Sync + 'static,
    ) -> Value {
        let known = Box::new(keys.clone());
        Value::from_object(Self { get: Box::new(get), keys: Box::new(move || Ok(keys())), known })
    }
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{…}")
    }
}

impl Object for Lazy {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (self.get)(key.as_str()?).unwrap_or_else(|error| Some(error.into()))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(match (self.keys)() {
            Ok(keys) => keys.into_iter().map(Value::from).collect(),
            Err(error) => vec![error.into()],
        })
    }
}

/// A list or map that the template made, and so may change by `append` and its like.
#[derive(Debug)]
pub struct Editable(Mutex<Value>);

impl Editable {
    pub fn holding(content: Value) -> Value {
        Value::from_object(Self(Mutex::new(content)))
    }

    /// As it is now.
    pub fn content(&self) -> Value {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, content: Value) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = content;
    }
}

impl Object for Editable {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.content().as_object().map_or(ObjectRepr::Plain, |content| content.repr())
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.content().as_object()?.get_value(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.content().as_object().map_or(Enumerator::Empty, |content| content.enumerate())
    }
}
