//! Sets of fields, as `managedFields` spells them: `f:NAME` is a field, `k:{…}` a list's item by its
//! keys, `v:…` one by its value, and `.` the place itself.

use serde_json::{Map, Value as Json, json};

/// The part of a set at one place of an object. It is null where the set has nothing.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Json);

impl<'a> Fields<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_null()
    }

    /// Whether the set has this place itself, and not only something below it.
    pub fn is_member(self) -> bool {
        self.0.as_object().is_some_and(|set| set.is_empty() || set.contains_key("."))
    }

    pub fn is_leaf(self) -> bool {
        !self.is_empty() && self.children().next().is_none()
    }

    pub fn children(self) -> impl Iterator<Item = (&'a str, Self)> {
        let all = self.0.as_object().into_iter().flatten();
        all.filter(|(step, _)| *step != ".").map(|(step, set)| (step.as_str(), Self(set)))
    }

    pub fn at(self, step: &str) -> Self {
        Self(&self.0[step])
    }

    pub fn at_path(self, path: &[String]) -> Self {
        path.iter().fold(self, |set, step| set.at(step))
    }

    /// The JSON pointer to what an object has at one of this set's paths.
    pub fn pointer_in(self, object: &Json, path: &[String]) -> String {
        let mut so_far = String::new();
        for (depth, step) in path.iter().enumerate() {
            let keys = ListKeys::of(self.at_path(&path[..depth]));
            let items = object.pointer(&so_far).and_then(Json::as_array).zip(keys);
            let index =
                items.and_then(|(items, keys)| items.iter().position(|item| keys.step(item) == *step));
            so_far += &index.map_or_else(|| pointer(&path[depth..=depth]), |index| format!("/{index}"));
        }
        so_far
    }

    /// Calls `visit` for each place below this one, with its path, its part of the set, and what each object has there.
    pub fn walk<const N: usize>(
        self,
        objects: [&Json; N],
        visit: &mut impl FnMut(&[String], Self, [&Json; N]),
    ) {
        self.walk_from(&mut Vec::new(), objects, visit);
    }

    fn walk_from<const N: usize>(
        self,
        path: &mut Path,
        objects: [&Json; N],
        visit: &mut impl FnMut(&[String], Self, [&Json; N]),
    ) {
        let keys = ListKeys::of(self);
        for (step, set) in self.children() {
            let inner = match (step.strip_prefix("f:"), &keys) {
                (Some(name), _) => objects.map(|object| &object[name]),
                (None, Some(keys)) => objects.map(|list| keys.find(list, &respelt(step))),
                (None, None) => continue,
            };
            path.push(step.to_owned());
            visit(path, set, inner);
            set.walk_from(path, inner, visit);
            path.pop();
        }
    }
}

/// Steps into a set.
pub type Path = Vec<String>;

/// The JSON pointer of a path, with `*` for a list's item.
pub fn pointer(path: &[String]) -> String {
    let escaped = |name: &str| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
    path.iter().map(|step| escaped(step.strip_prefix("f:").unwrap_or("*"))).collect()
}

pub fn field(name: &str) -> String {
    format!("f:{name}")
}

/// How the items of one list are told apart.
pub enum ListKeys {
    Fields(Vec<String>),
    Values,
}

impl ListKeys {
    /// `None` if the set has no item here, as for a list that is replaced whole.
    pub fn of(set: Fields) -> Option<Self> {
        let (step, _) = set.children().next()?;
        match step.split_once(':')? {
            ("k", keys) => {
                let keys: Map<String, Json> = serde_json::from_str(keys).ok()?;
                Some(Self::Fields(keys.into_iter().map(|(name, _)| name).collect()))
            }
            ("v", _) => Some(Self::Values),
            _ => None,
        }
    }

    pub fn step(&self, item: &Json) -> String {
        let Self::Fields(names) = self else { return format!("v:{item}") };
        let key = |name: &String| match &item[name] {
            // The one key of a built-in list that may be left out.
            Json::Null if name == "protocol" => (name.clone(), json!("TCP")),
            value => (name.clone(), value.clone()),
        };
        format!("k:{}", names.iter().map(key).collect::<Json>())
    }

    fn find<'a>(&self, list: &'a Json, step: &str) -> &'a Json {
        list.as_array().into_iter().flatten().find(|item| self.step(item) == step).unwrap_or(&Json::Null)
    }
}

/// Adds `more` to `set`.
pub fn unite(set: &mut Json, more: &Json) {
    if !more.is_object() {
        return;
    }
    let is_member = Fields(set).is_member() || Fields(more).is_member();
    if !set.is_object() {
        *set = json!({});
    }
    for (step, inner) in Fields(more).children() {
        unite(&mut set[respelt(step)], inner.0);
    }
    if is_member && (!Fields(set).is_leaf() || more.get(".").is_some()) {
        set["."] = json!({});
    }
}

/// The server escapes `<`, `>` and `&` in an item's key, and [`ListKeys::step`] does not.
fn respelt(step: &str) -> String {
    let key = step.split_once(':').filter(|(sort, key)| *sort != "f" && key.contains('\\'));
    key.and_then(|(sort, key)| Some(format!("{sort}:{}", serde_json::from_str::<Json>(key).ok()?)))
        .unwrap_or_else(|| step.to_owned())
}

/// The set of one place.
pub fn only(path: &[String]) -> Json {
    path.iter().rev().fold(json!({}), |inner, step| json!({ step: inner }))
}

/// Takes a place, with all below it, out of a set. It leaves no parent behind that was not a member.
pub fn remove(set: &mut Json, path: &[String]) {
    let (Some(steps), Some((step, rest))) = (set.as_object_mut(), path.split_first()) else { return };
    let Some(inner) = steps.get_mut(step) else { return };
    let was_leaf = Fields(inner).is_leaf();
    remove(inner, rest);
    if rest.is_empty() || !was_leaf && inner.as_object().is_some_and(Map::is_empty) {
        steps.remove(step);
    }
}

pub fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_union_keeps_a_place_that_gains_children_as_a_member() {
        let mut set = json!({ "f:a": {}, "f:l": { "k:{\"name\":\"a\\u0026b\"}": { "f:x": {} } } });
        let mut united = json!({ "f:a": { "f:b": {} } });
        unite(&mut united, &set);
        let item = ListKeys::Fields(vec!["name".into()]).step(&json!({ "name": "a&b" }));
        assert_eq!(united, json!({ "f:a": { ".": {}, "f:b": {} }, "f:l": { item: { "f:x": {} } } }));

        remove(&mut set, &[field("a"), field("b")]);
        assert!(Fields(&set).at("f:a").is_leaf());
        remove(&mut united, &[field("l"), r#"k:{"name":"a&b"}"#.into(), field("x")]);
        assert!(Fields(&united).at("f:l").is_empty());
    }
}
