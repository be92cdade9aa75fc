//! beside_kubectl.rs compares what is read with the real kubectl. These cover the rest.

use garboard_effect::{Code, Error};
use garboard_manifest::{Document, MOST_BYTES, MOST_OBJECTS, check_size, read};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

fn documents(text: &str) -> Vec<Document> {
    let mut documents = Vec::new();
    read(text.as_bytes(), false, |document| {
        documents.push(document);
        Ok(())
    })
    .unwrap();
    documents
}

fn objects(text: &str) -> Vec<Json> {
    documents(text).into_iter().map(|document| document.object).collect()
}

/// Each object's kind and line, as in `A@3`.
fn places(text: &str) -> String {
    let place =
        |document: &Document| format!("{}@{}", document.object["kind"].as_str().unwrap(), document.line);
    documents(text).iter().map(place).collect::<Vec<_>>().join(" ")
}

fn refusal(text: &str) -> Error {
    read(text.as_bytes(), false, |_| Ok(())).unwrap_err()
}

#[test]
fn documents_and_nested_lists_give_their_objects_in_order_with_their_lines() {
    let text = "\u{feff}# empty\r\n---\r\nkind: A\r\n---\r\n--- # two\r\nkind: List\r\nitems:\r\n- kind: B\r\n- {kind: CList, items: [{}]}\r\n- kind: D\r\n";
    assert_eq!(places(text), "A@3 B@8 C@9 D@10");
    let text =
        "\n{\"kind\": \"A\"}{\"items\": [\n{\"kind\": \"B\"},\n{}], \"kind\": \"CList\"}\t\n---\nkind: D";
    assert_eq!(places(text), "A@2 B@3 C@4 D@6");
}

#[test]
fn valid_yaml_that_kubectl_refuses_or_cuts_short_is_read_whole() {
    assert_eq!(places("%YAML 1.1\n---\nkind: A\n--- {kind: B}\n--- !!map\nkind: C\n...\n"), "A@3 B@4 C@5");
    assert_eq!(places("--- # old Mac\rkind: A\r---\rkind: B\r"), "A@2 B@4");
}

#[test]
fn a_custom_resource_keeps_items_that_are_not_objects() {
    for (kind, items) in
        [("AllowList", json!(["a", "b"])), ("Menu", json!([{ "name": "a" }])), ("Menu", json!([]))]
    {
        let object = json!({ "kind": kind, "metadata": { "name": "x" }, "items": items });
        assert_eq!(objects(&object.to_string()), [object]);
    }
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    assert_eq!(
        objects("defaultMode: 0644\nport: '80'\nversion: 1.2.3\nhostNetwork: yes\nreplicas: 1.0"),
        [json!({ "defaultMode": 420, "port": "80", "version": "1.2.3", "hostNetwork": true, "replicas": 1 })]
    );
}

#[test]
fn an_error_names_its_line_and_quotes_nothing() {
    for text in [
        "kind: Secret\npassword: hunter2\n  oops: [",
        "a: b\n---\npassword: *hunter2",
        "a: b\n---\npassword: !!int hunter2",
        "a: b\n---\npassword: !!binary hunter2",
        "a: b\n---\npassword: [!hunter2, a]",
        "a: b\n---\npassword: {{ hunter2 }}",
        "a: b\n---\npassword: hunter2\u{1}",
        "a: b\n---\n<<: hunter2",
        "a: b\n---\nhunter2",
        "a: b\n...\npassword: hunter2",
        "{\"a\": 1}\n{\"a\": 1,\n\"password\" \"hunter2\"}",
    ] {
        for is_secret in [false, true] {
            let Error { code, message, .. } = read(text.as_bytes(), is_secret, |_| Ok(())).unwrap_err();
            assert!(message.starts_with("line 3") && !message.contains("hunter2"), "{text}: {message}");
            assert!(!is_secret || !message.contains("expected"), "{message}");
            assert_eq!(code, Code::Invalid);
        }
    }
}

#[test]
fn input_past_a_limit_is_refused_in_words_that_name_it() {
    let long_kind = format!("{{ kind: {}List, items: [{{ metadata: {{}} }}] }}", "K".repeat(600));
    assert!(refusal(&long_kind).message.contains("512 bytes"));
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1)).collect();
    for (text, limit) in [
        (format!("a0: &a0 x\n{bomb}"), "limit of 1000000 keys"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(1 << 16), "*a,".repeat(1025)), "64 MiB"),
        (format!("a: {}", "[".repeat(100_000)), "limit of 100 levels"),
        (format!("{}1{}", "{\"a\":".repeat(101), "}".repeat(101)), "limit of 100 levels"),
        (format!("a: &a {0}{1}\nb: {0}*a{1}", "[".repeat(60), "]".repeat(60)), "limit of 100 levels"),
        (
            format!("a: &a [{}]\nb: [{}]\n---\n", "1,".repeat(1000), "*a,".repeat(900)).repeat(3),
            "limit of 2000000 values",
        ),
        ("{}".repeat(MOST_OBJECTS + 1), "limit of 50000 objects"),
    ] {
        let error = refusal(&text);
        assert!(error.code == Code::Limit && error.message.contains(limit), "{limit}: {error}");
    }
    assert!(check_size(MOST_BYTES + 1).unwrap_err().message.contains("limit of 128 MiB"));
    assert_eq!(documents(&"{}".repeat(MOST_OBJECTS)).len(), MOST_OBJECTS);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_makes_the_reader_panic(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "a", "1", ": ", ":", "- ", "? ", ",", "[", "]", "{", "}", "\"", "'", "\\", "\n", "\r", "\t", " ", "#",
            "!", "!!", "!<", ">", "|", "&a ", "*a", "<<", "%", "%TAG ", "%YAML ", "---", "...", "é", "\u{feff}",
            "\u{2028}", "\\u", "d800", "items", "kind",
        ]), 0..12)
    ) {
        for start in ["", "a: [", "{\"a\":"] {
            let _ = read(format!("{start}{}", pieces.concat()).as_bytes(), false, |_| Ok(()));
        }
    }

    #[test]
    fn marks_never_show_in_a_scalar(text in r"[a!<>,:\]}\\' ]{0,12}") {
        let yaml = format!("a: ['{}', {}]\nb: |-\n  .{text}", text.replace('\'', "''"), json!(text));
        prop_assert_eq!(objects(&yaml), [json!({ "a": [text, text], "b": format!(".{text}") })]);
    }
}
