//! What is refused, and in which words.

use garboard_sdk::prelude::*;

use super::Lab;

fn lab() -> Lab {
    Lab::with_vars(
        json!({ "heap_size": 512, "app": { "port": 80 }, "users": [{ "name": "a" }], "flag": "false" }),
    )
}

#[test]
fn an_undefined_name_is_told_with_its_file_line_and_node() {
    let template = "{# two\nlines #}\n{% if true -%}\n\n  a {{ [1,\n heap_sise] | last }}\n{% endif %}";
    let expected =
        "templates/app.j2:6, on db-1.example.com: `heap_sise` is not defined; did you mean `heap_size`?";
    assert_eq!(lab().file(template).unwrap_err().message, expected);
    let expected = "line 2, `b {{ what }}`, on db-1.example.com: `what` is not defined";
    assert_eq!(lab().run("text", "a\nb {{ what }}").unwrap_err().message, expected);
}

#[test]
fn each_mistake_says_its_cause() {
    let mut lab = lab();
    for (template, words) in [
        ("{{ app.prot }}", "`app.prot` is not defined; did you mean `port`?"),
        ("{{ app.x.y.z }}", "`app.x` is not defined"),
        ("{{ users[3] }}", "`users[3]` is not defined"),
        ("{{ users | map(attribute='nme') | join }}", "did you mean `name`?"),
        ("{% if nope %}{% endif %}", "`nope` is not defined"),
        ("{{ nope == 1 }}", "`nope` is not defined"),
        ("{{ [nope] | to_json }}", "`nope` is not defined"),
        ("{{ nope | mandatory('set it') }}", "set it"),
        ("{{ [] | first }}", "`first` found nothing"),
        ("{{ item }}", "there is no `for_each`"),
        ("{{ lookup('env', 'HOME') }}", "there are no lookups"),
        ("{{ '12' > 3 }}", "text can't be ordered against a number"),
        ("{% for x in none %}{% endfor %}", "a list is needed, but this is none"),
        ("{{ 1 | password_hash }}", "password_hash is unknown"),
        ("{{ [1] | map('nope') }}", "unknown filter `nope`"),
        ("{{ 1 | to_json(indnt=2) }}", "`indnt` is unknown"),
        ("{{ 'a' | regex_search('(?=a)') }}", "`(?=a)` can't be used"),
        ("{{ users.append(1) }}", "use `.copy()` first"),
        ("\n\n{% if %}", "app.j2:3, on db-1.example.com: syntax error"),
        ("#jinja2: lstrip_blocks: True\n\n{{ nope }}", "app.j2:3,"),
        ("#jinja2: lstrip: True\n", "can't set `lstrip: True`"),
        ("#jinja2: trim_blocks: 'False'\n", "without quotes"),
        ("\n{% include 'nope.j2' %}", "app.j2:2, on db-1.example.com: tried to include non-existing"),
    ] {
        lab.refuses(template, words);
    }
    assert!(lab.file(b"\xff\xfea\0".to_vec()).unwrap_err().message.contains("app.j2 is not UTF-8"));
    assert!(lab.run("file", "gone.j2").unwrap_err().message.contains("gone.j2 does not exist"));
}

#[test]
fn an_include_is_looked_for_beside_the_template_first_and_names_its_own_lines() {
    let mut lab = lab();
    for (path, text) in [
        ("templates/a", "near"),
        ("a", "far"),
        ("b", "root"),
        ("templates/bad", "\n{{ nope }}"),
        ("worse", "\n{{"),
    ] {
        lab.0.world.operator.write(path, text);
    }
    assert_eq!(lab.file("{% include 'a' %} {% include 'b' %}").unwrap(), "near root");
    assert_eq!(lab.text("{% include 'a' %}"), "far");
    lab.refuses("{% include 'bad' %}", "templates/bad:2, on db-1.example.com: `nope`");
    lab.refuses("{% include 'worse' %}", "worse:2: syntax error");
}

#[test]
fn a_condition_that_is_likely_a_slip_is_refused() {
    let mut lab = lab();
    for (condition, holds) in
        [("heap_size > 1", true), ("flag | bool", false), ("users", true), ("''|trim", false)]
    {
        assert_eq!(lab.run("condition", condition).unwrap(), holds.to_string(), "{condition}");
    }
    for (condition, words) in [
        ("flag", "the text `false`"),
        ("{{ flag }}", "leave out `{{`"),
        ("'{{ flag }}' == 'x'", "leave out `{{`"),
        ("'heap_size > 1'", "only a text in quotes"),
        ("nope", "`nope` is not defined"),
        ("heap_size = 1", "syntax error"),
    ] {
        let error = lab.run("condition", condition).unwrap_err();
        assert!(error.code == Code::Invalid && error.message.contains(words), "{condition}: {error}");
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let mut lab = lab();
    let doubling = |start: &str, step: &str| {
        format!(
            "{{% set n = namespace(x={start}) %}}{{% for _ in range(99) %}}{{% set n.x = {step} %}}{{% endfor %}}{{{{ n.x }}}}"
        )
    };
    for (template, words) in [
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".into(),
            "2000000 steps",
        ),
        ("{{ 'x' * 9999999999 }}".into(), "app.j2:1"),
        ("{% for _ in range(9) %}{{ 'x' * 1000000 }}{% endfor %}".into(), "8 MiB"),
        ("{{ 'a\\nb' | indent(99999999) }}".into(), "a number from 0"),
        ("{{ ([1] * 2000000) | list }}".into(), "1000000 items"),
        (doubling("'x'", "n.x ~ n.x"), "8 MiB"),
        (doubling("1", "[n.x]"), "nest more than 64 deep"),
        ("{% set l = [] %}{% do l.append(l) %}{{ l }}".into(), "nest more than 64 deep"),
        ("{% include 'app.j2' %}".into(), "nest too deeply"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}".into(), "nest too deeply"),
        ("{% for n in range(200) %}{% include 'x' ~ n ignore missing %}{% endfor %}".into(), "100 files"),
        (format!("{{{{ 1{} }}}}", "|abs".repeat(200)), "100 operators"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(100_000)), "1000 operators"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(5000)), "100 branches"),
        ("x".repeat((1 << 20) + 1), "larger than the 1 MiB"),
    ] {
        lab.refuses(&template, words);
    }
}
