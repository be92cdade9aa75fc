//! Whatever the real kubectl reads, we read the same. Each test gives it a folder of files in one run.

use std::collections::BTreeMap;
use std::process::Command;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::Value as Json;

/// `NAME` in a case stands for its number, which tells whose each of kubectl's objects is.
const HEAD: &str = "apiVersion: test/v1\nkind: Case\nmetadata: {name: NAME-a}\n";

struct Outcome {
    text: String,
    /// Empty if kubectl refused the file.
    theirs: Vec<Json>,
    ours: Result<Vec<Json>, String>,
}

fn compare(cases: &[String], encode: impl Fn(&str) -> Vec<u8>) -> Vec<Outcome> {
    let folder = tempfile::tempdir().unwrap();
    let mut outcomes = BTreeMap::new();
    for (number, text) in cases.iter().enumerate() {
        let name = format!("case{number:06}");
        let bytes = encode(&text.replace("NAME", &name));
        std::fs::write(folder.path().join(format!("{name}.yaml")), &bytes).unwrap();
        let mut objects = Vec::new();
        let read = garboard_manifest::read(&bytes, false, |document| {
            objects.push(document.object);
            Ok(())
        });
        let ours = read.map(|()| objects).map_err(|error| error.message);
        outcomes.insert(name, Outcome { text: text.clone(), theirs: Vec::new(), ours });
    }
    // Removing a label that nothing has prints each object as it was read, and goes on past a bad file.
    let output = Command::new(garboard_bed::tools::find("kubectl").unwrap())
        .env_clear()
        .env("HOME", folder.path())
        .args(["label", "--local", "--output=json", "absent-", "--filename"])
        .arg(folder.path())
        .output()
        .unwrap();
    for object in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Json>() {
        let mut object = object.unwrap();
        object["metadata"].as_object_mut().unwrap().remove("labels");
        let name = object["metadata"]["name"].as_str().unwrap().split('-').next().unwrap().to_owned();
        outcomes.get_mut(&name).unwrap().theirs.push(object);
    }
    outcomes.into_values().collect()
}

/// kubectl must have read at least `least_read` of the cases. Where we differ from it, `is_excused` must hold.
#[track_caller]
fn assert_agree(outcomes: &[Outcome], least_read: usize, is_excused: impl Fn(&Outcome) -> bool) {
    let differs = |it: &&Outcome| it.ours.as_deref().unwrap_or_default() != it.theirs && !is_excused(it);
    let show = |it: &Outcome| {
        let ours = it.ours.clone().map_or_else(Json::from, Json::from);
        format!(
            "{:?}\n  kubectl: {}\n  ours:    {ours}",
            it.text.replace(HEAD, ""),
            Json::from(&it.theirs[..])
        )
    };
    let differences: Vec<_> = outcomes.iter().filter(differs).map(show).collect();
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(30)].join("\n")
    );
    let (read, refused): (Vec<_>, Vec<_>) = outcomes.iter().partition(|it| !it.theirs.is_empty());
    assert!(read.len() >= least_read, "kubectl read only {}, and not {}", read.len(), show(refused[0]));
}

/// Texts of up to `most` pieces. `GARBOARD_SEED` gives others.
fn generated(pieces: &'static [&'static str], most: usize, count: usize) -> Vec<String> {
    let seed = std::env::var("GARBOARD_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let texts = prop::collection::vec(select(pieces), 1..=most).prop_map(|pieces| pieces.concat());
    (0..count).map(|_| texts.new_tree(&mut runner).unwrap().current()).collect()
}

fn utf8(text: &str) -> Vec<u8> {
    text.into()
}

const SCALARS: &str = "y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRue false False FALSE \
    ~ null Null NULL nUll << = 0 -0 +0 00 0644 -0644 0o17 0O17 089 08.5 0x1F 0X1f -0x1F +0x1F 0x 0xG 0b101 -0b101 0b-1 0b2 \
    1_000 1__0 _1 1_ 0_7 0x_1 1e3 1E3 1e+3 1e-3 1e 1.0 1. -1.0 -0.0 .5 -.5 +.5 .5_0 ._5 .5_ .5e1_0 1.10 1.2.3 0.1 1e-7 1e21 \
    1e999 1e-999 123456.7 1234567.8 0.0001 0.00001 1e39 9007199254740993 9007199254740993.0 9223372036854775807 \
    9223372036854775808 -9223372036854775808 -9223372036854775809 18446744073709551616 0xFFFFFFFFFFFFFFFF \
    +0xFFFFFFFFFFFFFFFF 0x10000000000000000 1234567890123456789.0 12345678e9 123e4567 0x1p4 .inf -.inf +.Inf .nan .NaN \
    inf +inf -Infinity nan 2001-12-14 2001-12-14T21:59:43.10-05:00 2001-1-2t3:4:5Z 1:30 190:20:30 22:22 1,000 100m 1Gi \
    aGk= /w== aGl= aGk ٣ é";

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    const PIECES: &[&str] = &[
        "0",
        "0",
        "1",
        "7",
        "9",
        "25",
        "0000",
        "4294967296",
        "_",
        ".",
        ".",
        "-",
        "+",
        "e",
        "E",
        "x",
        "b",
        "o",
        "F",
        ":",
    ];
    let listed: Vec<_> = SCALARS.split_whitespace().map(String::from).collect();
    let mut cases = Vec::new();
    for scalar in listed.iter().chain(&generated(PIECES, 6, 1500)) {
        cases.extend([format!("{HEAD}v: {scalar}\n"), format!("{HEAD}v:\n  {scalar}: key\n")]);
    }
    for tag in ["!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!", "!own"] {
        cases.extend(
            listed.iter().map(|scalar| format!("{HEAD}v: {tag} {scalar}\nquoted: {tag} '{scalar}'\n")),
        );
    }
    // kubectl refuses an integer that needs 64 unsigned bits as a key, or tagged as a float. We round it.
    let is_huge = |it: &Outcome| {
        ["9223372036854775808", "0xFFFFFFFFFFFFFFFF"].iter().any(|huge| it.text.contains(huge))
    };
    assert_agree(&compare(&cases, utf8), 3000, |it| it.theirs.is_empty() && is_huge(it));
}

#[test]
fn generated_yaml_that_kubectl_takes_is_read_the_same() {
    const PIECES: &[&str] = &[
        "a",
        "b",
        "1",
        "no",
        " ",
        " ",
        "\t",
        "\n",
        "\n",
        "\n  ",
        "\n  ",
        "\n    ",
        "\r\n ",
        "\n- ",
        "- ",
        ": ",
        ":",
        "k: ",
        "\nk: ",
        "? ",
        ", ",
        ",",
        "[",
        "]",
        "{",
        "}",
        "[a, b]",
        "{a: 1}",
        "\"",
        "'",
        "\"a\n b\"",
        "\\",
        "\\'",
        "\\n",
        " #",
        "#",
        "|\n ",
        ">\n ",
        "|+\n ",
        ">-\n ",
        "|2\n  ",
        "&x ",
        "*x",
        "*m",
        "<<: ",
        "!!str ",
        "!",
        "%",
        "é",
        "\u{85}",
        "\u{2028}",
        "\u{a0}",
        "...",
    ];
    let frames = [
        ("v: ", ""),
        ("v:\n  ", "\n"),
        ("v: [", "]\n"),
        ("v: {", "}\n"),
        ("v: \"", "\"\n"),
        ("v: |\n  ", ""),
    ];
    let cases: Vec<_> = (generated(PIECES, 7, 6000).iter().zip(frames.iter().cycle()))
        .map(|(text, (before, after))| format!("{HEAD}m: &m {{a: 2, c: 3}}\n{before}{text}{after}"))
        .collect();
    // We read a little more than kubectl does. We refuse three things that it takes: text after a document's end,
    // which it drops in silence; a tag that holds a comma or a bracket; and `[a :]`, which it reads as "a :".
    let refusals = ["the document has ended", "while scanning a tag", "found unexpected ':'"];
    let is_excused = |it: &Outcome| match &it.ours {
        _ if it.theirs.is_empty() => true,
        Err(error) => it.text.contains("...") || refusals.iter().any(|words| error.contains(words)),
        Ok(_) => false,
    };
    assert_agree(&compare(&cases, utf8), 2000, is_excused);
}

/// Whole files, each of which kubectl takes.
fn files() -> Vec<String> {
    let fields = [
        "v: 1\nv: 2\nw: {a: 1}\nw: {b: 2}",
        "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nv: {z: 0, <<: [*a, *b], w: 0}\nw: {'<<': *a}\nx: {!!merge <<: *b}",
        "a: &a 0x10\nv: {*a : *a}\nb: &a [&a 1, *a]\nc: *a",
        "v: [a,\nb,\n\tc\n]\nw: {a: 1,\nb: 2,}\nx: \"one\ntwo\n\n\tthree\"\nz: 'one\ntwo'",
        "v:\ta\t# note\nw: a\tb\t\nx: |\n  a\n  \tb\t\n",
        "v: [http:, https:, a:b, http://x:80/y]\nw: {a:, b: c:}\nx: ['a !', b!, \"c!,\"]",
        r#"v: ["it\'s", "a\\'b", 'c\', d\'e, "\x41\u00e9\U0001F600\e\0\_\N"]"#,
        "v: |\n  no line end",
        "v: |+\n  kept\n\n\n---",
        "v: >\n  a\n  b\n\n   c\n  --- d\n...\n# the end",
        "v: !!binary |\n  aGVs\n  bG8=\nw: !!set {a, b}\nx: !!omap [a: 1]\nz: !<tag:yaml.org,2002:str> 1",
        "v: !!timestamp 2001-12-14\n? w\n: 1\nx:\nz: [a: 1, {b}]",
        "v: 日本語 😀 \u{fffd}",
    ];
    let (a, b) = ("metadata: {name: NAME-a}", "metadata: {name: NAME-b}");
    let second = HEAD.replace("-a", "-b");
    let json = |name: &str| {
        format!(r#"{{"apiVersion": "test/v1", "kind": "Case", "metadata": {{"name": "NAME-{name}"}}}}"#)
    };
    let values = r#""v": [1.0, 1e3, -0, 0.1, 12345678901234567890, "\/\ud83d\ude00\ud800\u0000", "yes", null], "<<": {"a": 1, "a": 2}"#;
    let wholes = [
        format!("# note\n--- # one\n{HEAD}---\n---\t\n# nothing\n---#two\n{second}---\nnull\n---\n~\n---"),
        format!("{HEAD}---\n\u{feff}{second}"),
        format!("  apiVersion: test/v1\n  kind: Case\n  {a}\n"),
        format!("{}{}\n\n\t{} null", json("a"), json("b"), json("c")),
        format!("{}\n---\n{second}---\n{}\n", json("a"), json("c")),
        format!("{}\n{second}", json("a")),
        format!("{} # note\n", json("a").replace("}}", "},}")),
        format!("{{apiVersion: test/v1, kind: Case, {a}, v: on}}"),
        json("a").replace("}}", &format!("}},\n\t{values}}}")),
        format!(
            r#"{{"items": [{}, {{"metadata": {{"name": "NAME-b"}}}}], "kind": "PodList", "apiVersion": "v1"}}"#,
            json("a")
        ),
        format!("apiVersion: v1\nitems:\n- &one {{{a}, v: 0.1}}\n- {{<<: *one, {b}}}\nkind: ConfigMapList\n"),
        format!(
            "apiVersion: v1\nkind: List\nitems: null\n---\napiVersion: v1\nkind: PodList\nitems: []\n---\n{HEAD}"
        ),
        format!("apiVersion: v1\nkind: Bundle\nmetadata: {{name: outer}}\nitems: [{}]", json("a")),
        format!("apiVersion: v1\nkind: List\nitems: [{}]\nitems: &all [{}]", json("a"), json("b")),
        format!("apiVersion: v1\nkind: List\nitems: [{}]\n<<: {{items: [{}]}}", json("a"), json("b")),
        format!("apiVersion: test/v1\nkind: AllowList\n{a}\nspec: {{items: [a]}}"),
    ];
    fields.iter().map(|fields| format!("{HEAD}{fields}")).chain(wholes).collect()
}

#[test]
fn files_are_read_the_same_however_they_were_saved() {
    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
    }
    let encodings: [fn(&str) -> Vec<u8>; 7] = [
        utf8,
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| text.replace('\n', "\r\r\n").into(),
        |text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        // Latin-1, in place of each character that it lacks too.
        |text| text.chars().filter(|c| *c != '\u{feff}').map(|c| u8::try_from(c).unwrap_or(0xe9)).collect(),
    ];
    let files = files();
    for encode in encodings {
        assert_agree(&compare(&files, encode), files.len(), |_| false);
    }
}
