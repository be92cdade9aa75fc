//! `line` and `block`.

use garboard_sdk::{prelude::*, testing::Reply};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{bed, refusal};

/// The file after an apply. A second apply must change nothing.
#[track_caller]
fn edited(operation: &str, arguments: &Json, before: &[u8]) -> Vec<u8> {
    let mut step = json!({ operation: arguments });
    step[operation]["path"] = "conf".into();
    let mut bed = bed(json!([step]));
    bed.node("web").write("conf", before).mode = 0o664;
    bed.apply().ok();
    bed.apply().assert_unchanged();
    assert_eq!(bed.node("web").files["conf"].mode, 0o664);
    bed.node("web").files["conf"].content.clone()
}

/// A space stands for the end of a line.
#[track_caller]
fn assert_edits(operation: &str, cases: &[(Json, &str, &str)]) {
    for (arguments, before, after) in cases {
        let found = edited(operation, arguments, before.replace(' ', "\n").as_bytes());
        assert_eq!(String::from_utf8(found).unwrap().replace('\n', " "), *after, "{arguments} on {before}");
    }
}

#[test]
fn a_line_is_replaced_added_or_removed() {
    assert_edits(
        "line",
        &[
            (json!({ "text": "a=2", "match": "^a=" }), "a=0 b a=1 c ", "a=0 b a=2 c "),
            (json!({ "text": "a=2", "match": "^a=" }), "b ", "b a=2 "),
            (json!({ "text": "on", "match": "^off$" }), "off b off ", "on b on "),
            (json!({ "text": "on", "match": "^off$" }), "b ", "b on "),
            (json!({ "text": "$1\\1", "match": "(a)" }), "a ", "$1\\1 "),
            (json!({ "text": "b\n" }), "a b c ", "a b c "),
            (json!({ "text": 7 }), "", "7 "),
            (json!({ "text": "x" }), "a", "a x"),
            (json!({ "text": "x", "after": "a" }), "a a b ", "a a x b "),
            (json!({ "text": "x", "before": "a" }), "a a b ", "a x a b "),
            (json!({ "text": "x", "before": "z" }), "a ", "a x "),
            (json!({ "text": "x", "before": "BOF" }), "a ", "x a "),
            (json!({ "text": "x", "after": "EOF" }), "EOF a ", "EOF a x "),
            (json!({ "match": "^a", "absent": true }), "a b ab ba ", "b ba "),
            (json!({ "text": "a", "absent": true }), "a ab a", "ab"),
        ],
    );
}

#[test]
fn a_block_is_replaced_added_or_removed() {
    let block = |key: &str, value: Json| {
        let mut arguments = json!({ "marker": "#{mark}", "text": "x\r\ny\n" });
        arguments[key] = value;
        arguments
    };
    assert_edits(
        "block",
        &[
            (block("after", "a".into()), "a b ", "a #BEGIN x y #END b "),
            (block("after", "a".into()), "#BEGIN old #END a ", "#BEGIN x y #END a "),
            (block("text", "z".into()), "\t#BEGIN #END\t b", "\t#BEGIN z #END\t b"),
            (block("text", "".into()), "a #BEGIN old #END b ", "a b "),
            (block("absent", true.into()), "a #BEGIN old #END", "a"),
        ],
    );
    let usual = edited("block", &json!({ "text": "x" }), b"");
    assert_eq!(usual, b"# BEGIN GARBOARD MANAGED BLOCK\nx\n# END GARBOARD MANAGED BLOCK\n");
}

#[test]
fn a_file_that_cannot_be_edited_safely_is_left_alone() {
    for (content, why) in [
        (&b"a\n#BEGIN\nb\n"[..], "`#BEGIN` is on line 2, and `#END` is missing"),
        (b"#END\n#BEGIN\n", "`#BEGIN` is on line 2, and `#END` is on line 1"),
        (b"#BEGIN\n#END\n#BEGIN\n#END\n", "`#BEGIN` is on lines 1, 3"),
        (b"\xff\xfea\0\n\0", "UTF-16"),
    ] {
        let mut bed = bed(json!([{ "block": { "path": "conf", "marker": "#{mark}", "text": "x" } }]));
        bed.node("web").write("conf", content);
        let message = refusal(&mut bed);
        assert!(message.contains("conf: ") && message.contains(why), "{message}");
    }
}

#[test]
fn edits_of_one_file_build_on_each_other_in_a_plan_too() {
    let mut bed = bed(json!([
        { "line": { "path": "conf", "text": "a=1", "create": true, "mode": "0640" }, "then": "reload" },
        { "line": { "path": "conf", "text": "a=1" } },
        { "block": { "path": "conf", "text": "b", "marker": "#{mark}", "before": "^a" } },
        { "line": { "path": "gone", "text": "a", "absent": true } },
    ]));
    bed.on(["sh", "-c", "-e", "reload"], |_| Reply::ok());
    let expected = ["web: write conf", "web: sh -c -e reload", "web: write conf"];
    assert_eq!(bed.plan("apply").ok().changed(), expected);
    assert_eq!(bed.sweep("apply").changed(), expected);
    assert_eq!(bed.node("web").text("conf").unwrap(), "#BEGIN\nb\n#END\na=1\n");
}

#[test]
fn a_missing_file_fails_unless_a_withheld_command_may_make_it() {
    let line = json!({ "line": { "path": "conf", "text": "a" } });
    assert!(bed(json!([line])).plan("apply").failure().message.contains("`create: true` makes it"));
    let planned = bed(json!([{ "run": "install" }, line])).plan("apply").ok();
    assert_eq!(planned.known_after_apply(), ["step-1 on web"]);
}

/// How a file was saved: its byte order mark, its line ending, and whether the last line has one.
type Form = (&'static [u8], &'static [u8], bool);

fn forms() -> impl Strategy<Value = Form> {
    (select(vec![&b""[..], b"\xef\xbb\xbf"]), select(vec![&b"\n"[..], b"\r\n", b"\r"]), any::<bool>())
}

/// `?` stands for a byte that isn't UTF-8.
fn saved(clean: &[u8], (mark, ending, has_last_ending): Form) -> Vec<u8> {
    let clean = if has_last_ending { clean } else { clean.strip_suffix(b"\n").unwrap() };
    let spelt = clean.iter().flat_map(|byte| match byte {
        b'\n' => ending.to_vec(),
        b'?' => vec![0xe9],
        other => vec![*other],
    });
    mark.iter().copied().chain(spelt).collect()
}

fn edits() -> impl Strategy<Value = (&'static str, Json)> {
    let pattern = || proptest::option::of(select(vec!["^a", "b$", "^$", "=", "^[ab]+$"]));
    (0..4, "[ab=]{1,3}", pattern(), select(vec!["after", "before"]), pattern()).prop_map(
        |(kind, text, pattern, side, place)| {
            let (operation, mut arguments) = match kind {
                0 => ("block", json!({ "text": format!("{text}\n\n{text}"), side: place })),
                1 => ("line", json!({ "text": text, "match": pattern, "absent": true })),
                _ => ("line", json!({ "text": text, "match": pattern, side: place })),
            };
            arguments.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            (operation, arguments)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_is_the_same_however_the_file_was_saved(
        (operation, arguments) in edits(),
        clean in "([ab=? ]{0,3}\n){1,5}end\n",
        form in forms(),
    ) {
        let expected = saved(&edited(operation, &arguments, clean.as_bytes()), form);
        prop_assert_eq!(edited(operation, &arguments, &saved(clean.as_bytes(), form)), expected);
    }

    #[test]
    fn adding_and_removing_gives_back_every_byte(
        before in proptest::collection::vec(select(vec![&b"a"[..], b"\n", b"\r\n", b"\xff", b" "]), 0..12),
        operation in select(vec!["line", "block"]),
        after in select(vec!["a", "EOF", "^$"]),
    ) {
        let before = before.concat();
        let added = edited(operation, &json!({ "text": "new", "after": after }), &before);
        prop_assert!(added.len() > before.len());
        prop_assert_eq!(edited(operation, &json!({ "text": "new", "absent": true }), &added), before);
    }
}
