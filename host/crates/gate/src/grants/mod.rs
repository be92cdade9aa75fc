//! What a workflow may do: what its module asks for, and the operator allows.

mod cluster;
mod commands;
pub mod local;
mod urls;

use std::collections::BTreeMap;

use garboard_effect::{ANY, Admission, Allow, Code, Error, Node, Permission, Result, Want};
use serde_json::Value as Json;

pub struct Grants {
    id: String,
    /// The file that the operator would edit.
    file: String,
    wanted: BTreeMap<Permission, Vec<String>>,
    /// A key that is missing here is limited by `wanted` alone.
    allowed: BTreeMap<Permission, Vec<String>>,
    /// The keys that stand in the operator's `allow`.
    written: Vec<Permission>,
}

impl Grants {
    pub fn new(admission: &Admission, file: String) -> Self {
        let entries = |wants: &Vec<Want>| {
            let mut entries = Vec::new();
            for want in wants {
                match want {
                    Want::Entry(entry) => entries.push(entry.clone()),
                    Want::Setting { setting } => {
                        let steps: Vec<&str> = setting.split('/').skip(1).collect();
                        admission
                            .settings
                            .iter()
                            .for_each(|settings| texts_at(settings, &steps, &mut entries));
                    }
                }
            }
            entries
        };
        let wanted: BTreeMap<_, _> =
            admission.wanted.iter().map(|(key, wants)| (*key, entries(wants))).collect();
        let (mut allowed, mut written) = (BTreeMap::new(), Vec::new());
        if let Allow::Keys(keys) = &admission.allow {
            if !admission.bundled {
                allowed
                    .extend(wanted.keys().filter(|key| !only_narrows(**key)).map(|key| (*key, Vec::new())));
            } else if let Some(nodes) = keys.get(&Permission::Exec) {
                // Root includes the login user, so `exec` would narrow nothing while `sudo` stayed wide.
                allowed.insert(Permission::Sudo, nodes.clone());
            }
            allowed.extend(keys.clone());
            written.extend(keys.keys());
        }
        Self { id: admission.id.clone(), file, wanted, allowed, written }
    }

    /// The lists that a request must pass: the module's, then the operator's.
    fn lists(&self, key: Permission) -> [Option<&[String]>; 2] {
        let wanted = self.wanted.get(&key).map(Vec::as_slice);
        [
            if only_narrows(key) { wanted } else { wanted.or(Some(&[])) },
            self.allowed.get(&key).map(Vec::as_slice),
        ]
    }

    /// Every entry that limits this key. It is empty where nothing does.
    pub fn limiting_entries(&self, key: Permission) -> Option<Vec<&str>> {
        let limits = |list: &&[String]| !list.iter().any(|entry| entry == ANY);
        let lists: Vec<_> = self.lists(key).into_iter().flatten().filter(limits).collect();
        (!lists.is_empty()).then(|| lists.into_iter().flatten().map(String::as_str).collect())
    }

    /// `covers` says whether an entry grants the request, and `hint` is an entry that would.
    pub fn check(
        &self,
        key: Permission,
        attempt: &str,
        hint: &str,
        covers: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let passes =
            |list: Option<&[String]>| list.is_none_or(|list| list.iter().any(|e| e == ANY || covers(e)));
        let [is_wanted, is_allowed] = self.lists(key).map(passes);
        // The attempt is left out: it is a guest's text, and traces are not redacted.
        tracing::trace!(workflow = self.id, %key, is_wanted, is_allowed, "checked a permission");
        if !is_wanted {
            return Err(Code::Denied.with(format!(
                "{} may not {attempt}, since its module doesn't ask for that. Its author can add {} under `{key}` \
                 to the permissions that it asks for",
                self.id,
                yaml_word(hint),
            )));
        }
        if is_allowed { Ok(()) } else { Err(self.denial(key, attempt, hint)) }
    }

    /// Its line is the whole new `allow`: one that left out a key could break the workflow, or widen it.
    fn denial(&self, key: Permission, attempt: &str, hint: &str) -> Error {
        let mut widened = self.allowed.clone();
        widened.retain(|other, _| *other == key || self.written.contains(other));
        widened.entry(key).or_default().push(hint.to_owned());
        let list = |(key, entries): (&Permission, &Vec<String>)| {
            format!(
                "{key}: [{}]",
                entries.iter().map(|entry| yaml_word(entry)).collect::<Vec<_>>().join(", ")
            )
        };
        let line = format!("allow: {{ {} }}", widened.iter().map(list).collect::<Vec<_>>().join(", "));
        let message = format!(
            "{} may not {attempt}. To allow it, give the workflow this in {}:\n{line}",
            self.id, self.file
        );
        Code::Denied.with(message).with_details(serde_json::json!({ "allow": line }))
    }

    pub fn check_named(&self, key: Permission, attempt: &str, name: &str) -> Result<()> {
        self.check(key, attempt, name, |entry| entry == name)
    }

    /// Root on a node includes its login user.
    pub fn check_node(&self, node: &Node, sudo: bool) -> Result<()> {
        let check = |key, attempt: String| self.check(key, &attempt, &node.name, |entry| node.matches(entry));
        let as_root = || check(Permission::Sudo, format!("act as root on {}", node.name));
        if sudo {
            return as_root();
        }
        let as_user = check(Permission::Exec, format!("run commands or use files on {}", node.name));
        as_user.or_else(|denial| match as_root() {
            Err(_) if self.wanted.contains_key(&Permission::Exec) => Err(denial),
            other => other,
        })
    }

    /// Whether the key grants anything at all.
    pub fn has_any(&self, key: Permission) -> bool {
        self.lists(key).into_iter().flatten().all(|list| !list.is_empty())
    }
}

/// These keys grant nothing: left out, they set no limit.
fn only_narrows(key: Permission) -> bool {
    matches!(key, Permission::Commands | Permission::Paths)
}

fn texts_at(json: &Json, steps: &[&str], found: &mut Vec<String>) {
    match (json, steps) {
        (Json::String(text), []) => found.push(text.clone()),
        (Json::Array(items), []) => items.iter().for_each(|item| texts_at(item, steps, found)),
        (Json::Array(items), [ANY, rest @ ..]) => items.iter().for_each(|item| texts_at(item, rest, found)),
        (Json::Object(fields), [ANY, rest @ ..]) => {
            fields.values().for_each(|item| texts_at(item, rest, found))
        }
        (_, [step, rest @ ..]) => {
            json.pointer(&format!("/{step}")).into_iter().for_each(|at| texts_at(at, rest, found))
        }
        _ => {}
    }
}

/// Text as it must be written in a YAML flow list.
fn yaml_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c))
        && serde_saphyr::from_str::<Json>(text).is_ok_and(|read| read == text);
    if is_plain { text.to_owned() } else { Json::from(text).to_string() }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    pub fn grants(bundled: bool, wanted: Json, allow: Json) -> Grants {
        let admission = Admission {
            id: "site".into(),
            bundled,
            wanted: serde_json::from_value(wanted).unwrap(),
            allow: serde_json::from_value(allow).map_or(Allow::Requested, Allow::Keys),
            settings: vec![json!({ "apps": [{ "in": "web" }, { "in": ["db", "cache"] }, {}] })],
            ..Admission::default()
        };
        Grants::new(&admission, "garboard.yaml".into())
    }

    fn may_use(grants: &Grants, namespace: &str) -> bool {
        grants.check_named(Permission::Kubectl, "use it", namespace).is_ok()
    }

    #[test]
    fn a_strangers_module_needs_both_the_request_and_the_allowance() {
        let wanted = json!({ "kubectl": ["a", "b"] });
        assert!(!may_use(&grants(false, wanted.clone(), json!({})), "a"));
        let some = grants(false, wanted.clone(), json!({ "kubectl": ["a", "c"] }));
        assert_eq!(["a", "b", "c"].map(|namespace| may_use(&some, namespace)), [true, false, false]);
        let requested = grants(false, wanted, json!("requested"));
        assert_eq!(["a", "b", "c"].map(|namespace| may_use(&requested, namespace)), [true, true, false]);
    }

    #[test]
    fn a_bundled_module_is_narrowed_key_by_key() {
        let narrowed =
            grants(true, json!({ "kubectl": ["*"], "process": ["helm"] }), json!({ "kubectl": ["a"] }));
        assert!(may_use(&narrowed, "a") && !may_use(&narrowed, "b"));
        assert!(narrowed.has_any(Permission::Process) && !narrowed.has_any(Permission::Http));
    }

    #[test]
    fn a_module_can_ask_for_what_its_settings_name() {
        let grants = grants(true, json!({ "kubectl": [{ "setting": "/apps/*/in" }] }), json!({}));
        assert_eq!(
            ["web", "cache", "other"].map(|namespace| may_use(&grants, namespace)),
            [true, true, false]
        );
    }

    #[test]
    fn a_denial_ends_with_a_line_that_keeps_what_was_allowed() {
        let wanted = json!({ "kubectl": ["*"], "http": ["*"] });
        let grants = grants(false, wanted, json!({ "kubectl": ["a"], "paths": [] }));
        let denial = grants.check_named(Permission::Kubectl, "use it", "true").unwrap_err();
        assert_eq!(denial.message.lines().last(), Some(r#"allow: { paths: [], kubectl: [a, "true"] }"#));
    }

    #[test]
    fn narrowing_a_bundled_modules_exec_narrows_its_root_too() {
        let node = |name: &str| Node { name: name.into(), ..Node::default() };
        let reach = |allow| {
            let grants = grants(true, json!({ "exec": ["*"], "sudo": ["*"] }), allow);
            [("a", false), ("a", true), ("b", false), ("b", true)]
                .map(|(name, sudo)| grants.check_node(&node(name), sudo).is_ok())
        };
        assert_eq!(reach(json!({ "exec": ["a"] })), [true, true, false, false]);
        assert_eq!(reach(json!({ "exec": ["a"], "sudo": ["b"] })), [true, false, true, true]);
        assert_eq!(reach(json!({ "sudo": ["a"] })), [true, true, true, false]);
        assert_eq!(reach(json!({ "exec": [] })), [false; 4]);
    }

    #[test]
    fn root_includes_the_login_user_but_not_the_other_way_round() {
        let node = Node { name: "wk-1".into(), groups: vec!["worker".into()], ..Node::default() };
        let wanted = json!({ "exec": ["all"], "sudo": ["all"] });
        let user = grants(false, wanted.clone(), json!({ "exec": ["worker"] }));
        assert!(user.check_node(&node, false).is_ok() && user.check_node(&node, true).is_err());
        assert!(grants(false, wanted.clone(), json!({ "sudo": ["wk-1"] })).check_node(&node, false).is_ok());
        assert!(grants(false, wanted, json!({ "sudo": ["wk-10"] })).check_node(&node, false).is_err());
    }
}
