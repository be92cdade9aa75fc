use std::fs;

use garboard_effect::Code;
use garboard_environment::dotenv_variables;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{Site, sample};

fn json_values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[ -~\n\té😀]{0,12}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-f<: ]{0,3}", inner, 0..4).prop_map(|map| json!(map)),
        ]
    })
}

/// A shell word, in every kind of quoting.
fn shell_word() -> impl Strategy<Value = String> {
    let part = prop_oneof![
        "[a-z0-9=.,:/é-]{1,4}",
        "'[a-z \n\"$`#;\\\\]{0,4}'",
        "\"([a-m '#;\n]|\\\\[\"$`\\\\x\n]){0,4}\"",
        "\\\\[ '\"$#;]",
        select(&["${A}", "\"$A\"", "${EMPTY:-d}", "${EMPTY-d}", "${A:-'d'}"][..]).prop_map(str::to_owned),
    ];
    prop::collection::vec(part, 0..5).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn json_comes_through_a_var_unchanged(value in json_values()) {
        let workflows = json!([{ "use": "x", "with": { "it": { "var": "v" } } }]);
        let site = Site::new(json!({ "name": "a", "vars": { "v": value }, "workflows": workflows }).to_string());
        prop_assert_eq!(&site.load().workflows[0].settings["it"], &value);
    }

    #[test]
    fn an_unquoted_number_keeps_its_spelling(text in "[-+]?[0-9]{1,22}(\\.[0-9]{0,4})?(e[0-9]{1,3})?") {
        let environment = Site::new(format!("name: a\nworkflows: [{{ use: x, with: {{ it: {text} }} }}]")).load();
        let value = &environment.workflows[0].settings["it"];
        prop_assert_eq!(value.as_str().map_or_else(|| value.to_string(), str::to_owned), text);
    }

    #[test]
    fn a_dotenv_value_is_what_the_shell_makes_of_it(word in shell_word()) {
        let site = Site::new("").with("i.env", format!("A='x y'\nEMPTY=\nexport V; V={word} # note\n"));
        let mut shell = std::process::Command::new("sh");
        let printed = shell.args(["-c", ". \"$0\"; printf %s \"$V\""]).arg(site.path("i.env")).output().unwrap();
        let variables = dotenv_variables(&site.path("i.env")).unwrap();
        prop_assert_eq!(&variables["V"], &String::from_utf8(printed.stdout).unwrap());
    }

    #[test]
    fn names_are_ordered_by_their_numbers(a: u32, b: u32, zeros in "0{0,3}") {
        prop_assume!(a != b);
        let names = [format!("wk-{zeros}{a}.x"), format!("wk-{b}.x")];
        let nodes = Site::new(format!("name: a\nnodes: {names:?}")).load().nodes;
        prop_assert_eq!(&nodes[0].name, &names[usize::from(b < a)]);
    }
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_with_its_name(
        name in select(&["garboard.yaml", "lists.env", "terraform.json", "ini/hosts.ini", "yaml/hosts.yaml"][..]),
        edits in prop::collection::vec((any::<Index>(), 0..6usize, "[ -/:-@\\[-`{-~\n\té0a]{0,3}"), 1..4),
    ) {
        let mut text: Vec<char> = fs::read_to_string(sample(name)).unwrap().chars().collect();
        for (place, length, new) in edits {
            let start = place.index(text.len());
            text.splice(start..(start + length).min(text.len()), new.chars());
        }
        let site = Site::new(format!("name: a\ninventory: {name}")).with(name, String::from_iter(text));
        if let Err(error) = site.try_load() {
            prop_assert_eq!(error.code, Code::Invalid);
            let message = site.short(error);
            prop_assert!(message.lines().all(|line| line.starts_with(name) || line.starts_with("and ")), "{}", message);
        }
    }
}
