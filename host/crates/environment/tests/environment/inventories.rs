use std::fs;

use garboard_environment::{Environment, dotenv_variables, inventory_nodes};

use crate::{Site, sample, summary};

const FOUR: &str = "cp-1=192.0.2.10:control-plane cp-2=192.0.2.11:control-plane wk-2=192.0.2.22:worker wk-10=192.0.2.30:worker";

#[test]
fn each_kind_is_known_by_its_name_by_its_content_and_from_a_command() {
    for name in ["lists.env", "numbered.env", "terraform.json"] {
        let text = fs::read_to_string(sample(name)).unwrap();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let printed = Site::new("name: a\ninventory: { command: [cat, made] }").with("made", &text);
        for site in [Site::of_inventory(name, &text), Site::of_inventory("hosts", windows), printed] {
            assert_eq!(summary(&site.load()), FOUR, "{name}");
        }
        assert_eq!(inventory_nodes(&sample(name)).unwrap().len(), 4);
    }
    assert_eq!(dotenv_variables(&sample("lists.env")).unwrap()["SSH_USER"], "ops");
}

#[test]
fn a_dotenv_list_can_be_written_in_many_ways() {
    for text in [
        "WORKERS=a=h,b=i",
        "workers = a=h b=i # two",
        "WORKERS='a=h\n b=i'",
        "WORKERS=\"a=h \\\n b=i\"",
        "WORKERS=(\n  \"a=h\" # first\n  b=i\n)",
        "WORKERS=a=h\nWORKERS=\"$WORKERS b=i\"\nexport WORKERS",
        "WORKERS=a=h; WORKERS+=' b=i'",
        "UNUSED=$GARBOARD_TEST_NEVER_SET\nPASSWORD='$(x)'\nCONTROL_PLANES=\ndeclare -x WORKERS=\"a=h b=i\"",
    ] {
        assert_eq!(summary(&Site::of_inventory("i.env", text).load()), "a=h:worker b=i:worker", "{text}");
    }
    let both = Site::of_inventory("i.env", "CONTROL_PLANES=a=h\nWORKERS=a=h");
    assert_eq!(summary(&both.load()), "a=h:control-plane+worker");
}

#[test]
fn a_dotenv_mistake_is_named_with_its_lines() {
    let doubling = format!("A=xxxxxxxx\n{}", "A=$A$A\n".repeat(40));
    for (text, place, words) in [
        ("WORKERS=\"a=h\n  a=i\"", "2:3", "`i` here, but `h` on line 1"),
        ("WORKERS=wk-1=h\nWK_1=h", "2:6", "duplicate node `wk-1`, first on line 1"),
        ("CP_1=h\nCP_1=i", "2:1", "set twice, first on line 1"),
        ("CP_1=", "1:1", "has no address"),
        ("CP_1=-oX", "1:6", "looks like an option"),
        ("WORKERS=\"a=h\nb\"", "2:1", "not NAME=ADDRESS"),
        ("A=${GARBOARD_TEST_NEVER_SET}\nCP_1=$A", "1:3", "`GARBOARD_TEST_NEVER_SET` has no value"),
        ("CP_1=\"h\nCP_2=i", "1:6", "never closed"),
        ("CP_1=h\nsource other.env", "2:1", "not NAME=VALUE"),
        ("HOSTS=a", "", "names no nodes"),
        ("# nothing", "", "is empty"),
        (&doubling, "", "expand to over 16 MiB"),
    ] {
        Site::of_inventory("i.env", text).refuses(&format!("i.env:{place}"), words);
    }
}

#[test]
fn a_command_substitution_is_refused_by_name() {
    for value in ["$(touch ran)", "\"`touch ran`\"", "${X:-$(touch ran)}"] {
        Site::of_inventory("i.env", format!("CP_1={value}"))
            .refuses("i.env:1:", "`CP_1` uses a command substitution");
    }
}

#[test]
fn nodes_add_to_the_inventory_and_override_it() {
    let site = Site::new("name: a\ninventory: i.env\nnodes: { cp-1: j, wk-1: { ssh: { port: 2 } }, new: }")
        .with("i.env", "CP_1=h\nWK_1=i\nWK_2=k\nWK_3=k");
    let environment = site.load();
    assert_eq!(
        summary(&environment),
        "cp-1=j:control-plane new=new: wk-1=i:worker wk-2=k:worker wk-3=k:worker"
    );
    assert_eq!(environment.ssh("wk-1").port, Some(2));
    assert_eq!(site.short(environment.locate("/nodes/wk-1/address")), "i.env:2:6");
    assert_eq!(
        site.short(environment.warnings.join("\n")),
        "i.env:4:6: `wk-3` has the same address as `wk-2` at i.env:3:6; is it one machine?"
    );
}

#[test]
fn terraforms_nodes_may_be_a_map_or_a_list() {
    for text in [
        r#"{"nodes":{"value":{"a":"h"}}}"#,
        "{\n\t\"nodes\": {\"value\": [{\"name\": \"a\", \"address\": \"\\u0068\"}]}\n}",
        r#"{"a":{"address":"h"}}"#,
        r#"[{"name":"a","address":"h"}]"#,
        r#"{"nodes":[{"name":"a","address":"h"}]}"#,
    ] {
        assert_eq!(summary(&Site::of_inventory("out", text).load()), "a=h:", "{text}");
    }
    for text in ["{}", r#"{"ips":{"value":[]}}"#] {
        Site::of_inventory("out.json", text).refuses("out.json:1:1", "no `nodes` output");
    }
}

#[test]
fn a_nodes_section_in_its_own_file_reads_as_it_would_in_place() {
    let environment = Site::of_inventory("nodes.yaml", "nodes:\n  a: { labels: { country: no } }").load();
    assert_eq!(environment.nodes[0].labels["country"], "no");
}

#[test]
fn a_late_inventory_runs_only_when_asked() {
    let site = Site::new(
        "name: a\ninventory: { command: [cat, made], after: vms/create }\nworkflows: [{ use: x, nodes: wk-1 }]",
    );
    let early = site.load();
    assert_eq!(early.late_inventory.as_ref().unwrap().after, "vms/create");
    assert!(early.nodes.is_empty());

    let site = site.with("made", "WK_2=h");
    assert!(early.with_late_inventory().unwrap_err().message.contains("no node or group `wk-1`"));
    let site = site.with("made", "WK_1=h");
    let late = early.with_late_inventory().unwrap().unwrap();
    assert_eq!((summary(&late).as_str(), &late.late_inventory), ("wk-1=h:worker", &None));
    assert!(late.with_late_inventory().unwrap().is_none());

    fs::remove_file(site.path("made")).unwrap();
    assert_eq!(Environment::load_with_nodes(&early.file, &late.nodes).unwrap().nodes, late.nodes);
}

#[test]
fn a_misspelt_after_runs_nothing() {
    let site = Site::new("name: a\ninventory: { command: [touch, ran], afer: vms }");
    site.refuses("garboard.yaml:2:", "did you mean `after`?");
    assert!(!site.path("ran").exists());
}

#[test]
fn a_command_that_fails_hangs_or_floods_is_named() {
    for (keys, words) in [
        ("command: [sh, -c, 'echo no state >&2; exit 3']", "failed (exit status: 3): no state"),
        ("command: [./missing]", "didn't start"),
        ("command: [sleep, 600], timeout: 50ms", "took over 50ms"),
        ("command: [cat, /dev/zero]", "limit of 16 MiB"),
    ] {
        Site::new(format!("name: a\ninventory: {{ {keys} }}")).refuses("garboard.yaml:2:23", words);
    }
}
