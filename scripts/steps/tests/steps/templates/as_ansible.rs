//! Each corpus/NAME.out is what ansible-core 2.22 made of NAME.j2, by this command in that folder:
//!
//! ```sh
//! ansible db-1.example.com -i hosts.ini -c local -e @vars.json -m template -a "src=NAME.j2 dest=$PWD/NAME.out"
//! ```

use std::{fs, path::Path};

use garboard_sdk::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::Lab;

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/steps/templates/corpus");

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(CORPUS).join(path)).unwrap()
}

fn templates_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(CORPUS).join(folder)).unwrap();
    let names = entries.map(|entry| format!("{folder}{}", entry.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".j2")).collect()
}

fn assert_as_ansible(saved: fn(String) -> String) {
    let mut lab = Lab::with_vars(serde_json::from_str(&read("vars.json")).unwrap());
    let (templates, mut faults) = (templates_in(""), Vec::new());
    for path in templates.iter().chain(&templates_in("parts/")) {
        lab.0.world.operator.write(&format!("corpus/{path}"), saved(read(path)));
    }
    assert!(templates.len() >= 10);
    for name in templates {
        let ours = lab.run("file", &format!("corpus/{name}")).unwrap_or_else(|error| error.message);
        let theirs = read(&name.replace(".j2", ".out"));
        let lines = ours.split('\n').chain(["(end)"]).zip(theirs.split('\n').chain(["(end)"]));
        let differing = lines.filter(|(ours, theirs)| ours != theirs).take(12);
        faults.extend(differing.map(|(ours, theirs)| format!("{name}\n   ours: {ours}\nAnsible: {theirs}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_corpus_renders_as_in_ansible() {
    assert_as_ansible(|clean| clean);
}

#[test]
fn a_template_saved_on_windows_renders_as_a_clean_one() {
    assert_as_ansible(|clean| format!("\u{feff}{}", clean.replace('\n', "\r\n")));
}

#[test]
fn in_a_steps_text_a_backslash_is_a_backslash_as_in_a_task() {
    let text = r"{{ 'ab' | regex_replace('(a)', '\1\1') }} {{ '\n' }}{% set x = '\n' %}{{ x }}.";
    assert_eq!(Lab::new(json!({})).text(text), "aab \\n\n.");
}

#[test]
fn one_expression_keeps_its_type() {
    let mut lab = Lab::with_vars(json!({ "ports": [80, 443] }));
    for (text, json) in [
        ("{{ ports }}", "[80,443]"),
        ("{{ ports | length }}\n", "2"),
        ("{{ {'a': none, 'b': 1.5} }}", r#"{"a":null,"b":1.5}"#),
        ("{{ '80' }}", r#""80""#),
        ("{{ 'a' }}\n", r#""a\n""#),
        (" {{ ports }}", r#"" [80, 443]""#),
    ] {
        assert_eq!(lab.run("json", text).unwrap(), json, "{text}");
    }
    assert_eq!(lab.run("expression", "ports | map('string')").unwrap(), r#"["80","443"]"#);
}

#[test]
fn loops_can_be_left_and_lists_changed_by_do() {
    let text = "{% set l = [] %}{% for n in range(9) %}{% if n == 1 %}{% continue %}{% elif n == 3 %}{% break %}\
                {% endif %}{% do l.append(n) %}{% endfor %}{{ l }}";
    assert_eq!(Lab::new(json!({})).text(text), "[0, 2]");
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    /// The rewriting quotes both again.
    #[test]
    fn raw_text_and_quoted_text_come_out_as_they_went_in(text in r#"[{}%#'"\\ a\n\té]{0,24}"#) {
        let template = format!("{{% raw %}}.{text}.{{% endraw %}}{{{{ {} }}}}{{{{ var | to_json | from_json }}}}.", json!(text));
        let rendered = Lab::with_vars(json!({ "var": text })).file(template).unwrap();
        prop_assert_eq!(rendered, format!(".{text}.{text}{text}."));
    }

    #[test]
    fn any_run_of_tokens_is_rendered_or_refused(
        tokens in prop::collection::vec(r"(x|1|'a'|\[x\]|\{1: x\}|\(|\)|\|sort|\|first| is none| in | if | else |\.a|-|\+|~|%|<|,)", 1..7),
    ) {
        let outcome = Lab::with_vars(json!({ "x": [1, "a"] })).file(format!("{{{{ {} }}}}", tokens.join(" ")));
        let is_clear = |error: &Error| error.code == Code::Invalid && error.message.starts_with("templates/app.j2:1");
        prop_assert!(outcome.as_ref().err().is_none_or(is_clear), "{outcome:?}");
    }
}
