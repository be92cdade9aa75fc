//! The parser against the real `ssh -G`, and against files as people save them.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use garboard_environment::Ssh;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::target::{Proxy, Target};

type Facts = BTreeMap<String, Vec<String>>;

const COMPARED: [&str; 11] = [
    "hostname",
    "user",
    "port",
    "identityfile",
    "hostkeyalias",
    "proxyjump",
    "proxycommand",
    "identitiesonly",
    "connecttimeout",
    "userknownhostsfile",
    "setenv",
];

fn theirs(file: &Path, query: Query) -> Facts {
    let mut ssh = Command::new("ssh");
    ssh.arg("-G").arg("-F").arg(file).args(query.user.map(|user| format!("-l{user}"))).arg(query.alias);
    let mut facts = Facts::new();
    for line in garboard_bed::sshd::output_of(&mut ssh).unwrap().lines() {
        let (keyword, value) = line.split_once(' ').unwrap();
        let default = value.contains("/.ssh/") || value == "none";
        if COMPARED.contains(&keyword) && !default {
            facts.entry(keyword.into()).or_default().push(value.into());
        }
    }
    facts
}

fn ours(file: &Path, query: Query) -> Facts {
    let config = Config::load(Some(file)).unwrap();
    assert_eq!(config.foreign, None);
    let options = config.evaluate(query).unwrap();
    let mut facts = Facts::new();
    let mut add = |keyword: &str, value: String| {
        let values = facts.entry(keyword.into()).or_default();
        if !values.contains(&value) {
            values.push(value);
        }
    };
    let host = options.host().unwrap();
    let tokens = options.tokens(&host).unwrap();
    add("hostname", host.clone());
    add("user", options.user().into());
    add("port", options.port().unwrap().to_string());
    add("identitiesonly", if options.flag("identitiesonly", false).unwrap() { "yes" } else { "no" }.into());
    options.all("identityfile").for_each(|setting| add("identityfile", setting.value().into()));
    options.proxy().into_iter().for_each(|proxy| add(&proxy.keyword, proxy.value().into()));
    options.text("hostkeyalias").into_iter().for_each(|alias| add("hostkeyalias", alias.into()));
    options
        .first("setenv")
        .iter()
        .flat_map(|setting| &setting.args)
        .for_each(|pair| add("setenv", pair.clone()));
    if let Some(timeout) = options.duration("connecttimeout").unwrap() {
        add("connecttimeout", timeout.as_secs().to_string());
    }
    if let Some(files) = options.first("userknownhostsfile") {
        let files: Vec<_> = files.args.iter().map(|file| tokens.expand(file).unwrap()).collect();
        add("userknownhostsfile", files.join(" "));
    }
    facts
}

const BLOCKS: &[(&str, &[&str])] = &[
    (
        "Host",
        &["*", "web-?", "web-* !web-2", "db", "DB", "db web-1", "*.lan", "!db", "\"web-1\"", "db,web-1"],
    ),
    ("Match", &["all", "host web-*", "host *.LAN,!db.lan", "originalhost db", "!host db", "user ops"]),
    (
        "Match",
        &["final", "final host *.lan", "canonical all", "!user ops,dev host *", "localuser *", "host \"db\""],
    ),
    ("Match", &["exec \"test %h = db.lan\"", "!exec \"test %p = 22\"", "host db exec \"test %r = ops\""]),
];
const SETTINGS: &[(&str, &[&str])] = &[
    ("HostName", &["%h.lan", "Db.Lan", "10.0.0.7", "\"web-2\""]),
    ("User", &["ops", "'dev'", "a#b", "o\"p\"s"]),
    ("Port", &["22", "2222", "\"65535\""]),
    ("IdentityFile", &["/k/a", "\"/k/b c\"", "/k/b\\ d", "/k/%h", "/k/e\\f", "'/k/\\'g'"]),
    ("HostKeyAlias", &["one", "two"]),
    ("ProxyJump", &["none", "j1", "u@j2:2200", "j1,j2"]),
    ("ProxyCommand", &["none", "nc %h %p", "sh -c 'a  b' # kept"]),
    ("IdentitiesOnly", &["yes", "No", "true"]),
    ("ConnectTimeout", &["7", "1m30s", "2M"]),
    ("UserKnownHostsFile", &["/h/%h-%p-%r-%n", "/h/%k /h/%%", "\"/h/a b\" /h/%u%i%L"]),
    ("SetEnv", &["A=1", "B=\"x y\" C=3"]),
];

fn line(choices: &'static [(&str, &[&str])]) -> impl Strategy<Value = String> {
    let spelling = (select(&["", "  ", "\t"][..]), select(&[" ", "=", " = ", "\t "][..]), 0..3);
    let ending = select(&["\n", "\n", "\r\n", " \n\n", " # why\n", "\n# Host *\n"][..]);
    (select(choices), any::<prop::sample::Index>(), spelling, ending).prop_map(
        |((keyword, values), pick, (indent, gap, case), ending)| {
            // There a comment would be part of the value, or is read differently by each release.
            let ending = if keyword.starts_with("Proxy") && ending.contains("why") { "\n" } else { ending };
            let keyword =
                [keyword.to_owned(), keyword.to_lowercase(), keyword.to_uppercase()][case as usize].clone();
            format!("{indent}{keyword}{gap}{}{ending}", pick.get(values))
        },
    )
}

fn file(include: &'static str) -> impl Strategy<Value = String> {
    let line = prop_oneof![3 => line(BLOCKS), 7 => line(SETTINGS), 1 => Just(include.to_owned())];
    prop::collection::vec(line, 0..24).prop_map(|lines| lines.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), cases: 250, failure_persistence: None, max_shrink_iters: 400, ..Default::default()
    })]

    #[test]
    fn reads_what_openssh_reads(
        main in file("Include DIR/*.conf DIR/absent\n"),
        first in file("Include DIR/inner\n"),
        second in file("\n"),
        inner in file("\n"),
        alias in select(&["web-1", "web-2", "db", "DB", "db.lan"][..]),
        user in select(&[None, None, Some("ops")][..]),
    ) {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in [("config", &main), ("a.conf", &first), ("b.conf", &second), ("inner", &inner)] {
            fs::write(dir.path().join(name), text.replace("DIR", dir.path().to_str().unwrap())).unwrap();
        }
        let (config, query) = (dir.path().join("config"), Query { alias, user, ..Query::default() });
        prop_assert_eq!(ours(&config, query), theirs(&config, query));
    }

    #[test]
    fn any_text_gives_a_target_or_a_message(text in "((Host|Match|Port|User|ProxyJump|HostName)[ =][ -~é]{0,12}\n){0,4}") {
        if let Err(failure) = resolve(&text.replace("exec", ""), "node") {
            prop_assert_eq!(failure.kind, Kind::Invalid);
        }
    }
}

fn resolve(text: &str, address: &str) -> Result<Target, Failure> {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("config");
    fs::write(&path, text.replace("SELF", path.to_str().unwrap())).unwrap();
    Target::resolve(&Config::load(Some(&path))?, &Ssh::default(), address, None, None)
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let clean = resolve("Host a\nHostName b\nUser c\nPort 2\n", "a").unwrap();
    assert_eq!(clean.to_string(), "c@b:2");
    let messy = "\u{feff}HOST \"a\"\r\n\r\n\thostname = B # b\r\n user='c'\r\nPort 2";
    assert_eq!(resolve(messy, "a").unwrap(), clean);
}

#[test]
fn mistakes_name_their_line() {
    for (text, expected) in [
        ("\nPort 70000", "config:2: `port` is `70000`"),
        ("User \"a", "config:1: a quote is never closed"),
        ("Host a\nUser", "config:2: `User` needs a value"),
        ("IdentityFile /my key", "config:1: `identityfile` takes one value"),
        ("IdentityFile /%z", "config:1: `/%z` has an unknown token"),
        ("IdentityFile ${GARBOARD_UNSET}", "config:1: the variable GARBOARD_UNSET is not set"),
        ("Include SELF", "config:1: includes are nested"),
        ("H\0o\0", "config:1: this is not plain text"),
        ("Match host", "config:1: `Match host` needs a value"),
        ("ProxyJump b", "lead back to itself"),
    ] {
        let failure = resolve(text, "a").unwrap_err();
        assert!(failure.kind == Kind::Invalid && failure.reason.contains(expected), "{text}: {failure}");
    }
}

#[test]
fn an_address_is_never_shell_text_or_an_option() {
    for address in ["-oProxyCommand=x", "a;b", "$(a)", "a b", "*", "a,b", "`a`@b", "-l@b", "a\nb", ""] {
        assert_eq!(resolve("", address).unwrap_err().kind, Kind::Invalid, "{address}");
    }
}

#[test]
fn addresses_may_carry_a_user_and_a_port() {
    for (address, expected, name) in [
        ("::1", "u@[::1]:22", "::1"),
        ("[::1]:2", "u@[::1]:2", "[::1]:2"),
        ("a@b@Host:3", "a@b@host:3", "[host]:3"),
        ("ssh://a@host/", "a@host:22", "host"),
    ] {
        let target = resolve("User u", address).unwrap();
        assert_eq!((target.to_string().as_str(), target.trust.name.as_str()), (expected, name));
    }
}

#[test]
fn only_the_first_hop_of_a_chain_uses_its_own_route() {
    let config = "User u\nHost a\nProxyJump b,x@c:2\nHost b\nProxyCommand nc %h %p\nHost c\nProxyJump d";
    let target = resolve(config, "a").unwrap();
    assert_eq!(target.to_string(), "u@a:22 via x@c:2 via u@b:22 through its ProxyCommand");
    assert_eq!(target.chain().last().unwrap().proxy, Proxy::Command("nc b 22".into()));
}

#[test]
fn what_only_openssh_knows_is_left_to_it() {
    let needs_system = |text| resolve(text, "a").unwrap().needs_system;
    for text in [
        "PKCS11Provider /p.so",
        "CanonicalizeHostname yes",
        "Host b\nNewOption 1",
        "Match localnetwork ::1/128",
    ] {
        assert!(needs_system(text).unwrap().contains("config:"), "{text}");
    }
    assert!(needs_system("Host a\nProxyJump b\nHost b\nBindAddress ::1").is_some());
    for text in ["CanonicalizeHostname no", "IgnoreUnknown New*\nNewOption 1", "GSSAPIAuthentication yes"] {
        assert_eq!(needs_system(text), None, "{text}");
    }
}
