//! A secret can be printed, and never read.

use garboard_sdk::prelude::*;

use super::Lab;

fn lab() -> Lab {
    let mut lab = Lab::new(json!({
        "password": { "secret": "db" },
        "vars": { "url": { "render": "pg://app:{{ password }}@db" } },
    }));
    lab.0.secret("db", "it's \"x\"/1");
    lab
}

#[test]
fn a_secret_goes_wherever_text_is_only_moved() {
    let mut lab = lab();
    for template in [
        "<{{ password }}>",
        "{{ '<' ~ password ~ '>' }}",
        "{{ '<' + password | string + '>' }}",
        "{{ ['<', password, '>'] | join }}",
        "{{ ''.join(['<', nope | default(password), '>']) }}",
        "{% macro m(x) %} <{{ x }}> {% endmacro %}{{ m(password) | trim }}",
        "{% set x %}<{{ password }}>{% endset %}{{ x if password is defined and password is string }}",
        "<{{ db | sort(attribute='name') | selectattr('name', 'eq', 'app') | map(attribute='password') | first }}>",
        "{% for k, v in db[0] | combine({'a': 1}) | dictsort if k == 'password' and db != [] %}<{{ v }}>{% endfor %}",
    ] {
        assert_eq!(lab.file(template).unwrap(), "<it's \"x\"/1>", "{template}");
    }
    assert_eq!(lab.run("json", "{{ [url] }}").unwrap(), r#"["pg://app:it's \"x\"/1@db"]"#);
}

#[test]
fn the_host_encodes_a_secret() {
    let mut lab = lab();
    for (expression, expected) in [
        ("password | b64encode", "aXQncyAieCIvMQ=="),
        ("('a:' ~ password) | b64encode", "YTppdCdzICJ4Ii8x"),
        ("password | b64encode | b64decode | trim", "it's \"x\"/1"),
        ("password | quote", r#"'it'\''s "x"/1'"#),
        ("password | urlencode", "it%27s%20%22x%22%2F1"),
        ("db | to_json", r#"[{"name": "app", "password": "it's \"x\"/1"}]"#),
        ("db | to_nice_yaml(2)", "- name: app\n  password: \"it's \\\"x\\\"/1\"\n"),
    ] {
        assert_eq!(lab.text(&format!("{{{{ {expression} }}}}")), expected);
    }
}

#[test]
fn any_other_use_of_a_secret_is_refused() {
    let mut lab = lab();
    for expression in [
        "S | upper",
        "S | length",
        "S | hash('sha1')",
        "S | indent",
        "S | replace('a', 'b')",
        "'a' | replace('a', S)",
        "S | int",
        "S | bool",
        "S | first",
        "S | list",
        "S | join",
        "S | default('x', true)",
        "S == 'x'",
        "'x' != S",
        "S < 'x'",
        "'x' in S",
        "'x' in [S]",
        "S in ['x']",
        "S is match('x')",
        "S[0]",
        "S[1:]",
        "S * 2",
        "S.split(':')",
        "S.lower()",
        "'%s' % S",
        "'{}'.format(S)",
        "1 if S else 2",
        "not S",
        "S or 'x'",
        "[S]",
        "[S] | map('upper') | join",
        "[S] | select | join",
        "[S, 'a'] | sort | join",
        "[S, 'a'] | unique | join",
        "[S] | difference(['a']) | join",
        "[{'p': S}] | sort(attribute='p') | length",
        "{S: 1} | length",
        "{'a': 1}[S] | default(2)",
        "dict([[S, 1]]) | length",
    ] {
        for secret in ["password", "url"] {
            lab.refuses(&format!("{{{{ {} }}}}", expression.replace('S', secret)), "can't read a secret");
        }
    }
    lab.refuses("{% filter upper %}{{ password }}{% endfilter %}", "can't read a secret");
    lab.refuses("{% for c in password %}{% endfor %}", "can't read a secret");
}

#[test]
fn a_nodes_output_cannot_pass_for_a_secret_or_a_template() {
    let printed = json!({
        "sealed": "\u{fdd0}handle:x\u{fdd1}",
        "escaped": r#""\ufdd0handle:x\ufdd1""#,
        "encoded": "77eQ",
        "handle": r#"[{"$secret": "x"}]"#,
        "template": r#"[{"render": "{{ password }}"}]"#,
    });
    let mut lab = lab();
    lab.0.settings["results"] =
        printed.as_object().unwrap().iter().map(|(name, it)| (format!("/{name}"), it.clone())).collect();
    for expression in
        ["sealed", "escaped | from_json", "encoded | b64decode", "'%c' % 64976", "'{:c}'.format(64976)"]
    {
        lab.refuses(&format!("{{{{ {expression} }}}}"), "U+FDD0");
    }
    assert_eq!(lab.text("{{ handle | from_json }}"), "[{'$secret': 'x'}]");
    for expression in ["handle | from_json", "template | from_json"] {
        assert!(lab.run("expression", expression).unwrap_err().message.contains("would pass for a secret"));
    }
}

#[test]
fn a_secret_that_is_printed_many_times_stays_within_the_hosts_limits() {
    let text = lab().text("{% for _ in range(12000) %}{{ password | b64encode }}\n{% endfor %}");
    assert_eq!(text, "aXQncyAieCIvMQ==\n".repeat(12000));
}
