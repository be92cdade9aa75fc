//! Private files: their modes on a node, who may see them, and plans against a recording of them.

use super::{DECLARED, TOKEN};
use crate::harness::{Project, Site, chmod, mode_of, put_with_mode};

#[test]
fn a_secret_or_a_private_source_is_closed_to_others_unless_a_mode_is_given() {
    let stages = r#"
- name: write
  nodes: all
  calls:
    - { write: over, content: { secret: token } }
    - { write: same, content: { secret: token } }
    - { write: group, content: { secret: token } }
    - { write: told, content: { secret: token }, mode: "0644" }
    - { upload: new, from: private.txt }
    - { upload: script, from: private.txt }
    - { upload: key, from: key.txt }
    - { upload: public, from: public.txt }"#;
    let site = Site::new(&["n1"], DECLARED, stages);
    let key = "AGE-SECRET-KEY-1QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ\n";
    for (name, content) in [("token.txt", TOKEN), ("private.txt", "a"), ("public.txt", "b"), ("key.txt", key)]
    {
        site.project.write(name, content);
    }
    chmod(site.project.path("private.txt"), 0o600);
    for (name, mode, content) in
        [("over", 0o644, ""), ("same", 0o644, TOKEN), ("group", 0o640, ""), ("script", 0o755, "")]
    {
        put_with_mode(site.path("n1", name), mode, content);
    }
    site.project.play(&["apply"]).says("update same (mode 0644 -> 0600)");
    let mode = |name| format!("{:o}", mode_of(site.path("n1", name)));
    assert_eq!(
        ["over", "same", "group", "told", "new", "script", "key", "public"].map(mode),
        ["600", "600", "640", "644", "600", "700", "600", "644"]
    );
    site.project.play(&["apply"]).counts([0, 1, 0]);
}

#[test]
fn show_private_is_for_a_person_and_shows_no_declared_secret() {
    let stages = r#"- { name: s, nodes: all, calls: [{ write: conf, content: "password=Newer1\n" }] }"#;
    let site = Site::new(&["n1"], DECLARED, stages);
    let project = &site.project;
    project.write("token.txt", TOKEN);
    put_with_mode(site.path("n1", "conf"), 0o600, format!("password=Older1\n{TOKEN}\n"));
    project.run(&["plan"]).exits(0).says("update conf (content not shown)").never_says("Older1");
    let plan = project.run(&["plan", "--show-private"]).exits(0).hides(project, &[TOKEN]);
    plan.says("-password=Older1").says("+password=Newer1").says("-[secret token]");
    for report in ["--markdown", "--json", "--junit=plan.xml"] {
        project.run(&["plan", "--show-private", report]).exits(2).never_says("Older1");
    }
    project.run(&["apply", "--show-private"]).exits(2);
    project.run(&["record", "-o", "recording", "--show-private"]).exits(2);
}

#[test]
fn a_plan_against_a_recording_tells_whether_a_private_file_would_change() {
    let stages = |proposed: &str| {
        r#"
- { name: same, nodes: all, calls: [{ write: same, content: "Pin1NOW" }, { write: same, content: "Pin1NOW" }] }
- { name: differs, nodes: all, calls: [{ write: differs, content: "Pin2NOW" }] }
- { name: large, nodes: all, calls: [{ upload: large, from: large }] }
- { name: public, nodes: all, calls: [{ write: public, content: "password=Pin3NOW\n" }] }
- name: joined
  nodes: all
  calls: [{ join: ["Pin4NOW ", { secret: token }], as: text }, { write: joined, content: { result: text } }]
- name: var
  nodes: all
  calls:
    - { join: ["Pin5NOW ", { request: /node/vars/db_password }], as: text }
    - { write: var, content: { result: text } }
- { name: copy, nodes: all, calls: [{ download: copied, to: copy }] }"#
            .replace("NOW", proposed)
    };
    let (top, large) = (format!("inventory: hosts.ini\n{DECLARED}"), "large\n".repeat(50_000));
    let site = Site::new(&["n1"], &top, &stages(""));
    let project = &site.project;
    project.write("hosts.ini", "n1 db_password=Pin6\n");
    project.write("token.txt", TOKEN);
    project.write("large", &large);
    project.write("copy", "Pin7");
    let joined = format!("Pin4 {TOKEN}");
    let files = [
        ("same", "Pin1"),
        ("differs", "Pin0"),
        ("large", &large),
        ("joined", &joined),
        ("var", "Pin5 Pin6"),
        ("copied", "Pin7"),
    ];
    for (name, content) in files {
        put_with_mode(site.path("n1", name), 0o600, content);
    }
    site.write("n1", "public", "password=Pin3\n");
    project.run(&["--json", "record", "-o", "recording"]).exits(0).counts([1, 6, 0]);
    let text = project.read("recording/recording.json");
    assert!(!text.contains("Pin") && !text.contains(r#""sha256": ""#), "{text}");

    let against = || project.run(&["--json", "plan", "--against", "recording"]).exits(0);
    assert_eq!(against().counts([1, 6, 0]).tasks("changed"), ["puppet/differs n1"]);
    site.set(&top, &stages("x"));
    project.write("large", large + "r");
    project.write("copy", "Pin8");
    // Nothing in the recording tells what a file held if the workflow didn't want that.
    assert_eq!(against().counts([6, 0, 0]).tasks("after-apply"), ["puppet/differs n1"]);
}

#[test]
fn log_and_status_hide_what_the_run_that_wrote_the_journal_did_not_know() {
    let project = Project::with_steps(&["here"], &["{ name: tell, run: cat token.txt; exit 1 }"]);
    project.write("token.txt", TOKEN);
    project.run(&["exec", "--", "echo", TOKEN]).exits(0);
    project.run(&["apply"]).exits(1).says(TOKEN);
    project.append(DECLARED);
    project.run(&["log"]).exits(0).says("[secret token]").never_says(TOKEN);
    project.run(&["status", "--json"]).exits(0).says("[secret token]").never_says(&TOKEN[..12]);
}
