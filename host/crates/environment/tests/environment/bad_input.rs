use garboard_environment::{Environment, suggest};

use crate::Site;

#[test]
fn each_mistake_is_named_with_its_line() {
    let cases = [
        ("workflow: []", "unknown key `workflow` in the environment; did you mean `workflows`?"),
        ("name: b", "duplicate key `name`, first on line 1"),
        ("nodes: { a: { adress: h } }", "did you mean `address`?"),
        ("nodes: { a: { address: -oProxyCommand=x } }", "looks like an option"),
        ("nodes: { a: { address: root@h } }", "the user goes in"),
        ("nodes: { a: { address: 'h:22' } }", "the port goes in"),
        ("nodes: { a: { address: 192.0.2.010 } }", "no leading zeros"),
        ("nodes: { a: { address: 'a;b' } }", "is not an address"),
        ("nodes: { -a: {} }", "a node's name must be"),
        ("nodes: { all: {} }", "selects every node"),
        ("nodes: { a: {}, groups: }", "indent it under its node"),
        ("nodes: { a: { groups: 'x, y' } }", "write several as [a, b]"),
        ("nodes: { a: { taints: [x=y] } }", "NoSchedule"),
        ("nodes: { a: { labels: { a b: c } } }", "not a label's key"),
        ("ssh: { user: -l }", "looks like an option"),
        ("ssh: { user: 'ops root' }", "one login name"),
        ("ssh: { jump: 'a,-oX' }", "`jump` must be"),
        ("ssh: { port: 70000 }", "from 1 to 65535"),
        ("ssh: { wait: soon }", "such as 30s"),
        ("ssh: { host_keys: no }", "`accept-new` or `strict`"),
        ("ssh: { key: ~ops/id }", "whose home"),
        ("ssh: { key: '${HOME}/id' }", "templates aren't expanded"),
        ("state_key: { secret: key }", "there is no secret `key`"),
        ("secrets: { s: { env: A, file: b } }", "exactly one of"),
        ("secrets: { s: { command: 'a | b' } }", "not run by a shell"),
        ("state: { node: cp-1 }", "there is no node `cp-1`"),
        ("state: remote", "`local` or"),
        ("disruption: { workers: 0 }", "from 1"),
        ("limits: { memory: lots }", "such as 64MiB"),
        ("workflows: [builtin:steps]", "a map such as"),
        ("workflows: [{ id: a }]", "needs `use`"),
        ("workflows: [{ uses: a }]", "did you mean `use`?"),
        ("workflows: [{ use: 'bultin:steps' }]", "builtin:NAME"),
        ("workflows: [{ use: 'builtin:a' }, { use: b, id: a }]", "its own `id`"),
        ("workflows: [{ use: a, sha256: abc }]", "64 hexadecimal"),
        ("workflows: [{ use: a, nodes: workers }]", "did you mean `worker`?"),
        ("workflows: [{ use: a, overrides: { wk-9: {} } }]", "no node or group `wk-9`"),
        ("workflows: [{ use: a, before: b, after: c }]", "both `before` and `after`"),
        ("workflows: [{ use: a, allow: [] }]", "`requested`, or a map"),
        ("workflows: [{ use: a, allow: { sudo: true } }]", "must be a list"),
        ("workflows: [{ use: a, allow: { exec: db } }]", "no node or group `db`"),
        ("workflows: [{ use: a, with: { t: [{ secret: t }] } }]", "there is no secret `t`"),
        ("workflows: [{ use: a, with: { t: { $secret: t } } }]", "reserved"),
        ("workflows: [{ use: a, with: { v: {{ version }} } }]", "`{ var: NAME }`"),
        ("workflows: [{ use: a, with: { run: ! test } }]", "quote text that starts with `!`"),
        ("state: { var: nowhere }", "there is no var `nowhere`"),
        ("vars: { a: { var: b }, b: [{ var: a }] }", "b → a → b"),
        ("vars: &v { a: *v }", "inside its own anchor"),
        ("\tssh: {}", "not tabs"),
        ("ssh:\u{a0}x\nnodes: {}", "non-breaking space"),
        ("```\nnodes: {}", "Markdown fence"),
        ("// note\nnodes: {}", "`//` comment"),
        ("<<<<<<< ours\nnodes: {}", "conflict marker"),
        ("--- { a: b }", "second YAML document"),
        ("inventory: nowhere.env", "can't read nowhere.env"),
    ];
    for (line, words) in cases {
        Site::new(format!("name: a\n{line}\n")).refuses("garboard.yaml:2:", words);
    }
}

#[test]
fn a_name_is_needed_and_is_safe_as_a_folder() {
    for text in ["name: ../up", "name: a/b", "name: ..", "name: ''"] {
        Site::new(text).refuses("garboard.yaml:1:7", "`name` must be");
    }
    Site::new("").refuses("garboard.yaml:1:1", "no `name`");
    Site::new("nmae: a").refuses("garboard.yaml:1:1", "did you mean `name`?");
}

#[test]
fn independent_problems_come_together_in_file_order() {
    let site =
        Site::new("name: a\nstate: { var: x }\nssh: { prot: 22 }\nname: b\nnodes: { a: { local: 3 } }\n");
    assert_eq!(
        site.error(),
        "garboard.yaml:2:8: there is no var `x`; add it under `vars`
garboard.yaml:3:8: unknown key `prot` in `ssh`; did you mean `port`?
garboard.yaml:4:1: duplicate key `name`, first on line 1; keep one
garboard.yaml:5:22: `local` must be true or false, but is `3`"
    );
}

#[test]
fn a_password_in_the_wrong_place_is_not_repeated() {
    for line in ["ssh: { password: hunter2 }", "secrets: { s: hunter2 }", "state_key: hunter2"] {
        assert!(!Site::new(format!("name: a\n{line}")).error().contains("hunter2"));
    }
}

#[test]
fn a_message_holds_no_control_characters() {
    Site::new("name: a\n\"\\e[2J\\n\": 1").refuses("garboard.yaml:2:1", "`\\u{1b}[2J\\n`");
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling = |first: &str, line: fn(usize) -> String| {
        format!("name: a\nvars:\n  v0: {first}\n{}", (1..30).map(line).collect::<String>())
    };
    let aliases = doubling("&v0 x", |n| format!("  v{n}: &v{n} [*v{0}, *v{0}]\n", n - 1));
    Site::new(aliases).refuses("garboard.yaml:", "aliases expand to over");
    let vars = doubling("x", |n| format!("  v{n}: [{{ var: v{0} }}, {{ var: v{0} }}]\n", n - 1));
    Site::new(vars).refuses("garboard.yaml:", "vars expand to over");
    Site::new(format!("vars: {}{}", "[".repeat(100), "]".repeat(100)))
        .refuses("garboard.yaml:1:", "64 levels");
    Site::new(format!("vars: {}", "[".repeat(100_000))).refuses("garboard.yaml:1:", "");
    Site::new(b"name: a\n# caf\xe9\n").refuses("garboard.yaml:2:6", "save the file as UTF-8");
    let endless = Environment::load("/dev/zero".as_ref()).unwrap_err();
    assert!(endless.message.contains("limit of 16 MiB"), "{endless}");
}

#[test]
fn many_problems_are_cut_short() {
    let nodes: String = (0..1000).map(|n| format!("  n{n}: {{ adress: h }}\n")).collect();
    let error = Site::new(format!("name: a\nnodes:\n{nodes}")).error();
    assert_eq!((error.lines().count(), error.lines().last()), (21, Some("and at least 180 more")));
}

#[test]
fn suggestions_are_near_or_absent() {
    let known = ["address", "cluster_address", "known_hosts"];
    let found = ["adress", "Known-Hosts", "addr", "banana", ""].map(|word| suggest(word, &known));
    assert_eq!(found, [Some("address"), Some("known_hosts"), Some("address"), None, None]);
}
