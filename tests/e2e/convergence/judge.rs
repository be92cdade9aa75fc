//! Whether what Garboard said and did to one object was right, going by what kubectl shows.

use serde_json::Value as Json;
use similar::TextDiff;

/// A label that no manifest has. It is a person's, so it stays.
pub const PERSONS_LABEL: &str = "on-call";
/// The field manager of a workflow that has since been given another id.
pub const OLDER_MANAGER: &str = "garboard:older";

/// One object in one round. An object that doesn't exist is null.
pub struct Evidence<'a> {
    pub before: &'a Json,
    pub after_plan: &'a Json,
    pub after: &'a Json,
    /// What the same manifest gives where there was nothing.
    pub fresh: &'a Json,
    /// The `change` events of the plan, the apply and the second plan.
    pub changes: [Vec<&'a Json>; 3],
}

macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        if !$holds {
            return Err(format!($($fault)*));
        }
    };
}

impl Evidence<'_> {
    /// A fault's first line says which kind it is.
    pub fn verdict(&self) -> Result<(), String> {
        require!(self.before == self.after_plan, "the plan wrote to it");
        self.is_as_fresh()?;
        let [planned, applied, again] = self.changes.each_ref().map(|changes| told(changes));
        require!(planned == applied, "the plan and the apply differ\n{}", difference(&planned, &applied));
        self.is_truly_told()?;
        require!(again.is_empty(), "the second plan is not clean\n{again}");
        for entry in self.after["metadata"]["managedFields"].as_array().into_iter().flatten() {
            let manager = entry["manager"].as_str().unwrap_or_default();
            let is_earlier = ["kubectl-client-side-apply", OLDER_MANAGER].contains(&manager);
            require!(!is_earlier, "it was not taken over\n{manager} still has {}", entry["fieldsV1"]);
        }
        Ok(())
    }

    fn is_as_fresh(&self) -> Result<(), String> {
        require!(!self.after.is_null(), "it is missing");
        let mut expected = self.fresh.clone();
        if let Some(label) = self.before["metadata"]["labels"].get(PERSONS_LABEL) {
            expected["metadata"]["labels"][PERSONS_LABEL] = label.clone();
        }
        let [expected, found] = [&expected, self.after].map(|object| {
            let mut object = object.clone();
            remove(&mut object, "/metadata", &["name", "namespace"]);
            remove(&mut object, "/metadata/annotations", &["deprecated.daemonset.template.generation"]);
            unallocated(&yaml(&content(&object)))
        });
        require!(
            expected == found,
            "it is not as a fresh apply leaves it\n(- fresh, + found)\n{}",
            difference(&expected, &found)
        );
        for kept in ["/metadata/uid", "/spec/clusterIP"] {
            if let (Some(before), Some(after)) = (self.before.pointer(kept), self.after.pointer(kept)) {
                require!(
                    before == after,
                    "it lost what the server allocated\n{kept}: {before}, then {after}"
                );
            }
        }
        Ok(())
    }

    fn is_truly_told(&self) -> Result<(), String> {
        let (mut before, mut after) = (content(self.before), content(self.after));
        let change = match self.changes[1][..] {
            [] => {
                let [before, after] = [self.before, self.after].map(yaml);
                require!(before == after, "it changed without a word\n{}", difference(&before, &after));
                return Ok(());
            }
            [change] => change,
            _ => return Err(format!("it is reported more than once\n{}", told(&self.changes[1]))),
        };
        let (summary, diff) = (change["summary"].as_str().unwrap(), change["diff"].as_str());
        let verb = match () {
            () if before.is_null() => "create ",
            () if before == after => "adopt ",
            () => "update ",
        };
        require!(summary.starts_with(verb), "its summary is untrue\n`{summary}` should start with `{verb}`");
        require!(self.before != self.after, "a change is reported, and nothing happened\n{summary}");
        if after["kind"] == "Secret" {
            hide_data(&mut before, &mut after);
        }
        let [before, after] = [&before, &after].map(|object| unallocated(&yaml(object)));
        let diff = unallocated(diff.unwrap_or_default());
        require!(
            patched(&before, &diff).as_ref() == Some(&after),
            "its diff is untrue\nreported:\n{diff}happened:\n{}",
            difference(&before, &after)
        );
        Ok(())
    }
}

fn told(changes: &[&Json]) -> String {
    let text = |change: &&Json| {
        let [summary, diff] = ["summary", "diff"].map(|key| change[key].as_str().unwrap_or_default());
        format!("{summary}\n{diff}")
    };
    changes.iter().map(text).collect()
}

fn remove(object: &mut Json, at: &str, keys: &[&str]) {
    if let Some(Json::Object(fields)) = object.pointer_mut(at) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Without the server's and kubectl's bookkeeping.
fn content(object: &Json) -> Json {
    let mut object = object.clone();
    remove(&mut object, "", &["status"]);
    let bookkeeping = ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp"];
    remove(&mut object, "/metadata", &bookkeeping);
    remove(&mut object, "/metadata/annotations", &["kubectl.kubernetes.io/last-applied-configuration"]);
    if object["metadata"]["annotations"].as_object().is_some_and(|annotations| annotations.is_empty()) {
        remove(&mut object, "/metadata", &["annotations"]);
    }
    object
}

/// A Secret's diff says only which values change.
fn hide_data(before: &mut Json, after: &mut Json) {
    for (key, value) in after.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        let is_changed = before.pointer(&format!("/data/{key}")).is_some_and(|old| old != value);
        *value = if is_changed { "(hidden, changed)" } else { "(hidden)" }.into();
    }
    for (_, value) in before.get_mut("data").and_then(Json::as_object_mut).into_iter().flatten() {
        *value = "(hidden)".into();
    }
}

/// YAML or a diff, without the addresses and ports that the server chose. That there is one still shows.
fn unallocated(text: &str) -> String {
    let line = |line: &str| {
        let after_key = |key: &str| Some(line.find(key)? + key.len());
        let value =
            [line.find("10.96."), line.find("(allocated)"), after_key("nodePort: "), after_key("NodePort: ")]
                .into_iter()
                .flatten()
                .next();
        value.map_or_else(
            || format!("{line}\n"),
            |start| format!("{}ALLOCATED\n", line[..start].trim_end_matches('"')),
        )
    };
    text.lines().map(line).collect()
}

/// `None` if a hunk doesn't fit the text at the line that it names.
fn patched(text: &str, diff: &str) -> Option<String> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let (mut result, mut next) = (String::new(), 0);
    for line in diff.split_inclusive('\n') {
        let (tag, rest) = line.split_at_checked(1)?;
        match tag {
            "@" => {
                let start: usize = rest.strip_prefix("@ -")?.split([',', ' ']).next()?.parse().ok()?;
                let start = start.saturating_sub(1);
                result += &lines.get(next..start)?.concat();
                next = start;
            }
            "+" => result += rest,
            " " | "-" if lines.get(next) == Some(&rest) => {
                result += if tag == " " { rest } else { "" };
                next += 1;
            }
            _ => return None,
        }
    }
    Some(result + &lines[next..].concat())
}

pub fn yaml(object: &Json) -> String {
    if object.is_null() { String::new() } else { serde_saphyr::to_string(object).unwrap() }
}

pub fn difference(old: &str, new: &str) -> String {
    TextDiff::from_lines(old, new).unified_diff().context_radius(4).to_string()
}

#[test]
fn a_diff_is_true_only_of_its_own_text_and_place() {
    let diff = "@@ -2,2 +2,2 @@\n b\n-c\n+x\n";
    assert_eq!(patched("a\nb\nc\nd\n", diff).as_deref(), Some("a\nb\nx\nd\n"));
    assert_eq!(patched("a\nb\ny\nd\n", diff), None);
    assert_eq!(patched("b\nc\nd\n", diff), None);
}
