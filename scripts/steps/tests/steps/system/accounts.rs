use garboard_operations::system::key_lines::{edited, given, loses_access};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const HASH: &str = "$6$salt$made.up.hash";
const ONE: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
const TWO: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC";

/// Each user is a fact: a map of usermod's options.
fn entry(node: &FakeNode, name: &str) -> String {
    let user = node.fact(&format!("user {name}"));
    let field = |option: &str| user[option].as_str().unwrap_or_default();
    if user.is_null() {
        return String::new();
    }
    let groups = field("--groups").split(',').filter(|group| !group.is_empty());
    let groups: String = groups.map(|group| format!("member {group}\n")).collect();
    let [uid, comment, shell] = ["--uid", "--comment", "--shell"].map(field);
    format!(
        "user {name}:x:{uid}:{uid}:{comment}:/home/{name}:{shell}\nprimary {name}:x:{uid}:\nhome-exists\n{groups}"
    )
}

fn bed() -> Bed {
    let mut bed = bare(json!([]));
    bed.secret("hash", &format!("{HASH}\n"));
    node(&mut bed).set("user ops", json!({ "--uid": "1000", "--shell": "/bin/sh", "--groups": "sudo" }));
    node(&mut bed).set("group sudo", "sudo:x:27:ops");
    bed.on(["id", "-u"], |_| Reply::out("1000"));
    bed.on(["id", "-Gn"], |_| Reply::out("ops sudo"));
    on_look(&mut bed, "look at the group", |node, names| {
        node.fact(&format!("group {}", names[0]))
            .as_str()
            .map(|entry| format!("group {entry}"))
            .unwrap_or_default()
    });
    on_look(&mut bed, "look at the user's keys", |node, names| {
        entry(node, &names[0]) + &listed(node, "linked")
    });
    bed.on_label("look at the user", |call| {
        let (name, wanted) = (call.argv[4].clone(), call.stdin.clone());
        let node = call.node();
        let hash = node.fact(&format!("user {name}"))["hash"].as_str().unwrap_or("!");
        let states = [
            ("locked\n", hash.starts_with('!')),
            ("hash\n", hash != "!"),
            ("same-hash\n", hash == wanted || hash == format!("!{wanted}")),
        ];
        let states: String = states.into_iter().filter_map(|(word, holds)| holds.then_some(word)).collect();
        Reply::out(format!(
            "root\nhomes /home\nshell-exists\n{}{}{states}",
            entry(node, &name),
            listed(node, "group ")
        ))
    });
    for program in ["useradd", "usermod"] {
        bed.on([program], |call| {
            let fact = format!("user {}", call.argv.last().unwrap());
            let known = Some(call.node().fact(&fact).clone()).filter(Json::is_object);
            let mut user = known.unwrap_or(json!({ "--uid": "1001", "--shell": "/bin/sh", "hash": "!" }));
            for option in ["--uid", "--shell", "--comment", "--groups"] {
                user[option] = call.option(option).map_or(user[option].clone(), Json::from);
            }
            match (call.argv[1].as_str(), user["hash"].as_str().unwrap_or_default().to_owned()) {
                ("--lock", hash) => user["hash"] = format!("!{hash}").into(),
                ("--unlock", hash) => user["hash"] = hash[1..].into(),
                _ => {}
            }
            call.node().set(&fact, user);
            Reply::ok()
        });
    }
    bed.on(["chpasswd", "--encrypted"], |call| {
        let line = call.stdin.clone();
        let (name, hash) = line.strip_suffix('\n').unwrap().split_once(':').unwrap();
        call.node().facts.get_mut(&format!("user {name}")).unwrap()["hash"] = hash.into();
        Reply::ok()
    });
    for (program, kind) in
        [("userdel", "user"), ("groupdel", "group"), ("groupadd", "group"), ("groupmod", "group")]
    {
        bed.on([program], move |call| {
            let (name, gid) =
                (call.argv.last().unwrap().clone(), call.option("--gid").unwrap_or("900".into()));
            let entry = (!program.ends_with("del")).then(|| format!("{name}:x:{gid}:"));
            call.node().set(&format!("{kind} {name}"), entry);
            Reply::ok()
        });
    }
    bed
}

fn user(name: &str, mut arguments: Json) -> Json {
    arguments["name"] = name.into();
    json!({ "user": arguments })
}

#[test]
fn a_fresh_node_is_planned_whole_and_then_gets_its_group_user_and_key() {
    let mut bed = bed();
    let steps = json!([
        { "user_group": "web" },
        user("app", json!({ "groups": "web", "password": { "secret": "hash" } })),
        { "authorized_key": { "user": "app", "key": ONE, "key_options": "from=\"a b\",no-pty" } },
    ]);
    bed.settings = settings(steps.clone());
    let planned = bed.plan("apply").ok();
    assert!(planned.known_after_apply().is_empty());
    let changes = sweep(&mut bed, steps);
    assert!(planned.changes.iter().map(|change| &change.what).eq(&changes), "{:?}", planned.changed());
    assert_eq!(
        changes[..3],
        ["groupadd web", "useradd --create-home --groups web app", "chpasswd --encrypted"]
    );
    assert_eq!(node(&mut bed).fact("user app")["hash"], HASH);
    let file = &node(&mut bed).files["/home/app/.ssh/authorized_keys"];
    assert_eq!(
        (file.text(), file.mode, file.owner.as_str()),
        (format!("from=\"a b\",no-pty {ONE}\n"), 0o600, "app")
    );
}

#[test]
fn groups_are_added_unless_they_are_to_be_exact_and_a_home_stays_unless_it_is_to_go() {
    let mut bed = bed();
    assert_refused(&mut bed, user("app", json!({ "groups": "web" })), "the group web does not exist");
    sweep(&mut bed, json!([{ "user_group": "web" }, user("app", json!({ "groups": "web" }))]));
    assert_eq!(sweep(&mut bed, user("app", json!({ "groups": "sudo" }))), ["usermod --groups sudo,web app"]);
    let exact = user("app", json!({ "groups": "sudo", "exact_groups": true, "shell": "/bin/bash" }));
    assert_eq!(sweep(&mut bed, exact), ["usermod --groups sudo --shell /bin/bash app"]);
    assert_eq!(
        sweep(&mut bed, json!({ "user_group": { "name": "web", "gid": 5 } })),
        ["groupmod --gid=5 web"]
    );
    let gone =
        json!([user("app", json!({ "absent": true })), { "user_group": { "name": "web", "absent": true } }]);
    assert_eq!(sweep(&mut bed, gone), ["userdel app", "groupdel web"]);
}

#[test]
fn a_lock_outlasts_a_new_password_and_no_password_is_never_unlocked() {
    let mut bed = bed();
    assert_eq!(sweep(&mut bed, user("app", json!({ "password_lock": false }))).len(), 1);
    node(&mut bed).facts.get_mut("user app").unwrap()["hash"] = "$1$old".into();
    assert_eq!(sweep(&mut bed, user("app", json!({ "password_lock": true }))), ["usermod --lock app"]);
    sweep(&mut bed, user("app", json!({ "password": { "secret": "hash" } })));
    assert_eq!(node(&mut bed).fact("user app")["hash"], format!("!{HASH}"));
    sweep(&mut bed, user("app", json!({ "password": { "secret": "hash" }, "password_lock": false })));
    assert_eq!(node(&mut bed).fact("user app")["hash"], HASH);
}

#[test]
fn the_login_user_is_not_locked_out_by_accident() {
    let mut bed = bed();
    node(&mut bed).facts.get_mut("user ops").unwrap()["hash"] = "$1$old".into();
    node(&mut bed).write("/home/ops/.ssh/authorized_keys", format!("{ONE}\n"));
    let steps = [
        user("ops", json!({ "absent": true })),
        user("ops", json!({ "shell": "/usr/sbin/nologin" })),
        user("ops", json!({ "groups": [], "exact_groups": true })),
        user("ops", json!({ "uid": 2000 })),
        user("ops", json!({ "home": "/srv/ops" })),
        user("ops", json!({ "comment": "Ops", "password_lock": true })),
        user("ops", json!({ "password": "!" })),
        json!({ "user_group": { "name": "sudo", "absent": true } }),
        json!({ "authorized_key": { "user": "ops", "key": TWO, "exclusive": true } }),
        json!({ "authorized_key": { "user": "ops", "key": ONE, "absent": true } }),
        json!({ "authorized_key": { "user": "ops", "key": ONE, "key_options": "restrict" } }),
    ];
    for step in steps {
        assert_refused(&mut bed, step, "allow_lockout");
    }
    sweep(
        &mut bed,
        json!([user("ops", json!({ "shell": "/bin/bash" })), { "authorized_key": { "user": "ops", "key": TWO } }]),
    );
    sweep(
        &mut bed,
        json!({ "authorized_key": { "user": "ops", "key": TWO, "exclusive": true, "allow_lockout": true } }),
    );
    assert_eq!(node(&mut bed).text("/home/ops/.ssh/authorized_keys").unwrap(), format!("{TWO}\n"));
}

#[test]
fn a_file_of_keys_is_read_as_people_save_it_and_a_link_is_refused() {
    let mut bed = bed();
    let step = json!({ "authorized_key": { "user": "ops", "key_file": "keys.pub" } });
    bed.world.operator.write("keys.pub", format!("{ONE}\n{}\n", &TWO[..60]));
    assert_refused(&mut bed, step.clone(), "keys.pub: line 2 is not");
    bed.world.operator.write("keys.pub", format!("\u{feff}# team\r\n\r\n {ONE}\tAda \"L\r\n{TWO}"));
    sweep(&mut bed, step.clone());
    assert_eq!(
        node(&mut bed).text("/home/ops/.ssh/authorized_keys").unwrap(),
        format!("{ONE} Ada \"L\n{TWO}\n")
    );
    node(&mut bed).set("linked", "/home/ops/.ssh");
    assert_refused(&mut bed, step, "/home/ops/.ssh is a link");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn editing_keys_twice_is_editing_them_once(
        lines in prop::collection::vec((r#"(#|no-pty |command="a \\" b" |[ "é\\]{0,3})"#, 0..3usize, r#"( [a-c" é]{0,4})?\r?\n"#), 0..6),
        absent: bool,
        exclusive: bool,
    ) {
        let old: String = lines.iter().map(|(start, key, end)| format!("{start}{}{end}", [ONE, TWO, ""][*key])).collect();
        let keys = given(ONE).unwrap();
        let new = edited(&old, &keys, absent, exclusive);
        prop_assert_eq!(&edited(&new, &keys, absent, exclusive), &new);
        prop_assert_eq!(new.lines().any(|line| line.trim() == ONE), !absent);
        prop_assert!(absent || exclusive || !loses_access(&old, &new));
        prop_assert!(exclusive || old.matches(TWO).count() == new.matches(TWO).count());
    }
}
