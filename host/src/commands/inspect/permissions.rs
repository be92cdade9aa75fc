//! What a module asks for, the lines that grant it, and what granting it means.

use garboard_effect::{ANY, Permission, Want, Wanted};

use crate::view::{Page, Tone, text::clean, yaml};

pub fn write(page: &mut Page, wanted: &Wanted, bundled: bool) {
    let asked: Vec<_> = wanted.iter().filter(|(_, wants)| !wants.is_empty()).collect();
    if asked.is_empty() {
        return page.line(
            2,
            Tone::Plain,
            "It asks for nothing beyond reports, the inventory and its own state.",
        );
    }
    let mut rows = Vec::new();
    for (key, wants) in &asked {
        let describe = |want: &Want| match want {
            Want::Entry(entry) if entry == ANY => "any".into(),
            Want::Entry(entry) => entry.clone(),
            Want::Setting { setting } => format!("those in its setting {setting}"),
        };
        let list = wants.iter().map(describe).collect::<Vec<_>>().join(", ");
        rows.push(vec![key.to_string(), format!("{}: {list}", meaning(**key))]);
    }
    page.table(2, &[""], &rows);
    page.blank();
    let advice = if bundled {
        "A bundled module gets what it asks for. To narrow that, start from:"
    } else {
        "To grant this, give its workflow `allow: requested`, or:"
    };
    page.line(2, Tone::Plain, advice);
    page.line(4, Tone::Info, "allow:");
    for (key, wants) in asked {
        let (mut entries, mut settings) = (Vec::new(), Vec::new());
        for want in wants {
            match want {
                Want::Entry(entry) => entries.push(yaml::text(entry)),
                Want::Setting { setting } => settings.push(setting.as_str()),
            }
        }
        let remark = if settings.is_empty() {
            String::new()
        } else {
            format!("  # add what you set at {}", settings.join(", "))
        };
        page.line(6, Tone::Info, &clean(&format!("{key}: [{}]{remark}", entries.join(", "))));
    }
}

/// The limits of the sandbox, for a module that gets all that it asks for.
pub fn warnings(wanted: &Wanted) -> Vec<&'static str> {
    use Permission::{ClusterKinds, Commands, Exec, Http, Kubectl, Paths, Process, Reveal, Sudo, Write};
    let asks = |key| wanted.get(&key).is_some_and(|wants| !wants.is_empty());
    let is_narrowed = |key| asks(key) && !wanted[&key].contains(&Want::Entry(ANY.into()));
    let mut warnings = Vec::new();
    if asks(Sudo) && !(is_narrowed(Commands) && is_narrowed(Paths)) {
        warnings.push("with unrestricted root on a node, this module owns that node.");
    } else if asks(Sudo) {
        warnings.push("it runs commands and writes files as root. One that can start others, or a folder that root's programs read, is enough to own the node.");
    } else if asks(Exec) {
        warnings.push("it acts as the login user. Where that user is root or may use sudo, this module can own the node.");
    }
    if asks(Process) {
        warnings.push("the programs that it runs on your machine have your rights, outside the sandbox.");
    }
    if asks(Reveal) {
        warnings.push("it reads the text of the secrets under `reveal`.");
    }
    if [Exec, Sudo, Kubectl, ClusterKinds, Http, Process, Write].into_iter().any(asks) {
        warnings.push(
            "it could learn any secret that you give it, by sending it to a command, file, URL or object.",
        );
    }
    warnings
}

fn meaning(key: Permission) -> &'static str {
    match key {
        Permission::Exec => "commands and files on nodes",
        Permission::Sudo => "commands and files as root on nodes",
        Permission::Commands => "only commands that start with",
        Permission::Paths => "only these folders on nodes",
        Permission::Kubectl => "Kubernetes namespaces",
        Permission::ClusterKinds => "Kubernetes kinds without a namespace",
        Permission::Http => "URLs that start with",
        Permission::Process => "programs on your machine",
        Permission::Read => "reading on your machine",
        Permission::Write => "writing on your machine",
        Permission::Reveal => "the text of secrets",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted(json: serde_json::Value) -> Wanted {
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn an_entry_cannot_smuggle_another_grant_into_the_allow_lines() {
        let mut page = Page::default();
        write(
            &mut page,
            &wanted(serde_json::json!({ "http": ["x]\nsudo: [all", "*"], "exec": ["worker"] })),
            false,
        );
        let text = page.take();
        assert!(
            text.ends_with("    allow:\n      exec: [worker]\n      http: [\"x]\\nsudo: [all\", \"*\"]\n"),
            "{text}"
        );
    }

    #[test]
    fn warnings_follow_what_is_asked() {
        assert!(warnings(&wanted(serde_json::json!({ "read": ["manifests"], "sudo": [] }))).is_empty());
        let root =
            warnings(&wanted(serde_json::json!({ "sudo": ["all"], "commands": ["*"], "paths": ["/etc/x"] })));
        assert!(root[0].contains("owns that node") && root[1].contains("learn any secret"), "{root:?}");
    }
}
