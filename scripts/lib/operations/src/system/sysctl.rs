//! `sysctl`: the kernel's settings, now and after a reboot.

use std::collections::BTreeMap;

use garboard_sdk::syntax::is_word;

use super::look::{self, refuse_unless_planning};
use crate::{facts::Facts, prelude::*};

/// It sorts after 99-sysctl.conf, and before the file of `builtin:kubeadm`.
const PATH: &str = "/etc/sysctl.d/99-z-garboard.conf";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sysctl {
    /// Such as `vm.swappiness: 10`.
    pub values: BTreeMap<String, Value>,
    /// The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf].
    pub path: Option<String>,
    /// Takes these keys out of the file. The kernel keeps its values until a reboot.
    #[serde(default)]
    pub absent: bool,
}

/// What is wrong with a key or its value, if anything.
pub fn fault(key: &str, value: &Value) -> Option<String> {
    if !is_word(key, "_-./") || !key.contains(['.', '/']) || key.contains("..") || key.contains("//") {
        return Some(format!("`{key}` is not a whole name such as net.ipv4.ip_nonlocal_bind"));
    }
    let is_line = text_of(value).is_ok_and(|text| !text.contains(['\n', '\r']));
    (!is_line).then(|| format!("the value of {key} must be one line of plain text"))
}

/// As the kernel takes it.
pub fn text_of(value: &Value) -> Result<String> {
    let text = value.clone().into_text()?;
    Ok(text.parse().map(|flag: bool| u8::from(flag).to_string()).unwrap_or(text))
}

/// Below /proc/sys. As sysctl reads a name: if dots part it, a slash stands for a dot, as in a VLAN's name.
pub fn path_of(key: &str) -> String {
    if key.chars().find(|sign| matches!(sign, '.' | '/')) == Some('/') {
        return key.into();
    }
    key.split('.').map(|step| step.replace('/', ".")).collect::<Vec<_>>().join("/")
}

fn is_same(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// By a fact `sysctl PATH VALUE`.
fn live<'a>(facts: &'a Facts, key: &str) -> Option<&'a str> {
    facts.all(&format!("sysctl {}", path_of(key))).next()
}

fn is_forwarding(key: &str) -> bool {
    ["/ip_forward", "/all/forwarding"].iter().any(|end| path_of(key).ends_with(end))
}

fn is_reset_by_forwarding(key: &str) -> bool {
    !is_forwarding(key)
        && ["/all/accept_redirects", "/forwarding"].iter().any(|end| path_of(key).ends_with(end))
}

/// Once it forwards, the kernel drops the routes that it learnt from routers, unless `accept_ra` is 2 by then.
fn turn(key: &str) -> (bool, bool) {
    (!key.ends_with("accept_ra"), is_reset_by_forwarding(key))
}

/// Gives the running kernel those values that differ from the facts, and returns whether any did.
pub fn set(call: &Call, facts: &Facts, wanted: &BTreeMap<String, String>) -> Result<bool> {
    let differs = |(key, value): &(&String, &String)| live(facts, key).is_none_or(|old| !is_same(old, value));
    let mut differing: Vec<_> = wanted.iter().filter(differs).collect();
    if differing.is_empty() {
        return Ok(false);
    }
    if differing.iter().any(|(key, _)| is_forwarding(key)) {
        differing = wanted.iter().filter(|pair| differs(pair) || is_reset_by_forwarding(pair.0)).collect();
    }
    differing.sort_by_key(|(key, _)| turn(key));
    let was = |(key, value): &(&String, &String)| {
        let old: Vec<_> = live(facts, key).unwrap_or_default().split_whitespace().collect();
        format!("{key} {} -> {value}", if old.is_empty() { "nothing".into() } else { old.join(" ") })
    };
    let label = differing.iter().map(was).collect::<Vec<_>>().join(", ");
    let pairs = differing.iter().map(|(key, value)| format!("{key}={value}"));
    call.change(["sysctl", "-w"])?.args(pairs).label(label).run().map(|_| true)
}

pub fn check(sysctl: &Sysctl) -> Result<()> {
    let mut keys = BTreeMap::new();
    for (key, value) in &sysctl.values {
        let twice =
            keys.insert(path_of(key), key).map(|other| format!("`{other}` and `{key}` are the same key"));
        if let Some(why) = fault(key, value).or(twice) {
            return Err(Error::in_settings("/values", why));
        }
    }
    if sysctl.path.as_ref().is_some_and(|path| !path.starts_with('/') || !path.ends_with(".conf")) {
        return Err(Error::in_settings(
            "/path",
            "give a file that is read at boot, such as /etc/sysctl.d/90-site.conf",
        ));
    }
    Ok(())
}

pub fn converge(call: &Call, sysctl: &Sysctl) -> Result<Changed> {
    let texts = sysctl.values.iter().map(|(key, value)| Ok((key.clone(), text_of(value)?.trim().to_owned())));
    let wanted: BTreeMap<_, _> = texts.collect::<Result<_>>()?;
    let file = call.file(sysctl.path.as_deref().unwrap_or(PATH))?;
    let command = look::command(call, "look at the sysctls", include_str!("sysctl.sh"))?;
    let command = command.args(wanted.keys().map(|key| path_of(key)));
    let (facts, [old]) = Facts::with_files(command.clone(), [&file])?;
    look::need_root(&facts)?;
    let old = String::from_utf8(old.unwrap_or_default()).with_context(|| format!("read {}", file.path()))?;

    let mut changed = false;
    if !sysctl.absent {
        for key in wanted.keys().filter(|key| live(&facts, key).is_none()) {
            refuse_unless_planning(format!(
                "the kernel has no sysctl {key} that can be read; is its module loaded?"
            ))?;
        }
        // They are set first, so that one which the kernel refuses isn't persisted.
        changed = set(call, &facts, &wanted)?;
    }
    if changed && !run::is_plan() {
        let facts = Facts::of(command)?;
        for (key, value) in &wanted {
            let now = live(&facts, key).unwrap_or_default();
            ensure!(
                is_same(now, value),
                "{key} was set to `{value}`, but reads `{now}`; give a value as the kernel shows it"
            );
        }
    }
    let new = edited(&old, &wanted, sysctl.absent);
    Ok((new != old && file.write(new)? || changed).into())
}

/// Each key keeps the place of its first line, and that line if its value is right.
pub fn edited(old: &str, wanted: &BTreeMap<String, String>, absent: bool) -> String {
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let by_path: BTreeMap<_, _> = wanted.iter().map(|pair| (path_of(pair.0), pair)).collect();
    let mut unwritten = if absent { BTreeMap::new() } else { by_path.clone() };
    let mut new = String::new();
    for line in old.split_inclusive('\n') {
        let (key, old_value) = line.split_once('=').unwrap_or_default();
        // A leading `-` only says that a failure is harmless.
        let path = path_of(key.trim_start_matches('\u{feff}').trim().trim_start_matches('-'));
        match unwritten.remove(&path) {
            Some((key, value)) if !is_same(old_value, value) => new += &format!("{key}={value}{ending}"),
            None if by_path.contains_key(&path) => {}
            _ => new += line,
        }
    }
    if !unwritten.is_empty() && !new.is_empty() && !new.ends_with('\n') {
        new += ending;
    }
    let mut unwritten = Vec::from_iter(unwritten.into_values());
    unwritten.sort_by_key(|(key, _)| turn(key));
    new.extend(unwritten.into_iter().map(|(key, value)| format!("{key}={value}{ending}")));
    new
}
