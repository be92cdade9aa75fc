//! Checks before anything connects. The lab answers no command, so asking for facts would fail a test.

use garboard_sdk::prelude::*;

use super::Lab;

fn lab() -> Lab {
    let vars = json!({ "port": 80, "host": { "render": "{{ facts.hostname }}.x" }, "overridden": {} });
    Lab::new(json!({ "vars": vars, "unknown": ["id", "overridden"] }))
}

#[test]
fn a_mistake_after_what_was_only_printed_is_found() {
    let mut lab = lab();
    for start in [
        "{{ facts.default_ipv4.address }}",
        "{{ ansible_hostname ~ '.x' }} {{ host }}",
        "{{ id.stdout | default('x') }} {{ overridden.key }}",
        "{% for name in groups.db %}{{ hostvars[name].id.stdout }}{% endfor %}",
        "{% set all = [id.stdout, port] %}{{ all | join(',') }}",
    ] {
        assert_eq!(lab.file(start).unwrap_err().code, Code::Withheld, "{start}");
        lab.refuses(
            &format!("{start}\n{{{{ prot }}}}"),
            "app.j2:2, on db-1.example.com: `prot` is not defined",
        );
    }
    lab.refuses("{{ facts.distributon }}", "did you mean `distribution`?");
    assert_eq!(lab.text("{{ port }} {{ weight }}"), "80 1");
}

#[test]
fn nothing_is_refused_once_the_way_depends_on_what_is_unknown() {
    let mut lab = lab();
    for condition in [
        "id",
        "id.stdout == 'a'",
        "id.stdout != 'a'",
        "facts.memtotal_mb // 2 > 1",
        "-id.rc + 1",
        "id is defined",
        "id.stdout is not string",
        "id is changed",
        "'a' in id.stdout",
        "'id' in hostvars[node.name]",
        "'eth0' in facts",
        "facts | length",
        "host == 'a'",
        "host.startswith('a')",
        "(host | trim | b64encode)[0]",
        "id.stdout.split() | first",
        "[id.stdout] | select | list",
        "[id] | selectattr('rc', 'eq', 0) | list",
        "[id, id] | sort(attribute='rc') | first",
        "[2, 1] | sort(reverse=id.changed) | first",
        "[id.list] | flatten | length",
        "{'a': 1}[id.stdout] is defined",
        "{'a': 1} | combine(id.json) | length",
        "range(id.rc)",
        "id.rc | ternary(1, 0)",
        "id.stdout | default('', true)",
    ] {
        let template = format!("{{% if {condition} %}}{{{{ nope }}}}{{% else %}}{{{{ nope }}}}{{% endif %}}");
        assert_eq!(lab.file(template).unwrap_err().code, Code::Withheld, "{condition}");
    }
    for start in [
        "{% for x in id.lines %}{% endfor %}",
        "{% for a, b in [id] %}{% endfor %}",
        "{% include id.stdout %}",
    ] {
        assert_eq!(lab.file(format!("{start}{{{{ nope }}}}")).unwrap_err().code, Code::Withheld, "{start}");
    }
}
