use super::*;

const KEY: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----\r\n";
const SOURCE: &str = "/etc/apt/sources.list.d/garboard-site.sources";
const REPO: &str = "/etc/yum.repos.d/garboard-site.repo";

fn bed(manager: &'static str) -> Bed {
    let mut bed = bare(json!([]));
    bed.world.operator.write("key.asc", KEY);
    on_look(&mut bed, "look at the named packages", move |node, _| {
        format!("manager {manager}\nusable\n{}", listed(node, "package "))
    });
    on_look(&mut bed, "look at the distribution", move |_, _| {
        format!("manager {manager}\nrelease trixie\ndnf")
    });
    bed.on_label("look at dpkg", |_| Reply::ok());
    bed.on(["apt-get", "indextargets"], |_| Reply::ok());
    for fetch in [["apt-get", "update"], ["dnf", "makecache"]] {
        bed.on(fetch, |call| {
            let is_bad = [SOURCE, REPO]
                .iter()
                .any(|path| call.node().text(path).is_some_and(|it| it.contains("/bad")));
            if is_bad { Reply::fail(100, "E: no Release file") } else { Reply::ok() }
        });
    }
    bed.repeatable("apt-get update");
    for (program, between, spelt) in [("apt-get", '=', ["", ""]), ("dnf", '-', ["0:", "-1.el9"])] {
        bed.on([program, "install"], move |call| {
            for word in operands(call).into_iter().filter(|word| word != "virtual") {
                let (name, version) = word.split_once(between).unwrap_or((&word, "2.0"));
                let version = spelt.join(&version.replace('*', "5"));
                call.node().set(&format!("package {name}"), format!("installed install {version}"));
            }
            Reply::ok()
        });
    }
    for (verb, left) in [
        ("apt-get remove", Some("config-files deinstall 2.0")),
        ("apt-get purge", None),
        ("dnf remove", None),
    ] {
        bed.on(verb.split(' '), move |call| {
            operands(call).iter().for_each(|name| call.node().set(&format!("package {name}"), left));
            Reply::ok()
        });
    }
    bed.on(["apt-mark"], |call| {
        let want = if call.argv[1] == "hold" { "hold" } else { "install" };
        for fact in operands(call).iter().map(|name| format!("package {name}")) {
            let version = call.node().fact(&fact).as_str().unwrap().rsplit(' ').next().unwrap().to_owned();
            call.node().set(&fact, format!("installed {want} {version}"));
        }
        Reply::ok()
    });
    bed.on(["dpkg", "--compare-versions"], |call| Reply::ok_if(call.argv[2] < call.argv[4]));
    bed.on(["apt-get", "--simulate"], |call| {
        Reply::out(if call.argv.last().unwrap() == "lib" { "Remv app [2.0]\nRemv lib [2.0]" } else { "" })
    });
    bed.on(["rpm", "--erase", "--test"], |call| match call.argv.last().unwrap() == "lib" {
        true => {
            Reply::fail(1, "error: Failed dependencies:\n\tlib is needed by (installed) app-2.0-1.noarch")
        }
        false => Reply::ok(),
    });
    bed
}

#[test]
fn only_missing_packages_are_installed_and_a_held_one_moves_and_stays_held() {
    let mut bed = bed("apt");
    node(&mut bed).set("package lib", "installed install 1.0");
    let changes = sweep(&mut bed, json!({ "packages": ["lib", "app=1.*"] }));
    assert!(changes[1].ends_with(" -- app=1.*") && !changes[1].contains("recommends"), "{changes:?}");
    assert_eq!(
        sweep(&mut bed, json!({ "packages": { "names": "app", "hold": true } })),
        ["apt-mark hold -- app"]
    );

    assert_refused(&mut bed, json!({ "packages": "app=2.0" }), "app is held");
    let older = json!({ "packages": { "names": "app=1.0", "hold": true } });
    assert_refused(&mut bed, older, "app 1.5 -> 1.0 is a downgrade");
    sweep(&mut bed, json!({ "packages": { "names": "app=2.0", "hold": true } }));
    assert_eq!(node(&mut bed).fact("package app"), "installed hold 2.0");

    bed.on(["apt-get", "install"], |_| Reply::fail(100, "E: Version '3.0' for 'app' was not found"));
    bed.settings = settings(json!({ "packages": { "names": "app=3.0", "hold": true } }));
    bed.apply().failure();
    assert_eq!(node(&mut bed).fact("package app"), "installed hold 2.0");
}

#[test]
fn a_name_that_stays_missing_is_an_error_and_so_is_a_step_without_root() {
    let mut bed = bed("apt");
    assert_refused(&mut bed, json!({ "packages": "app", "sudo": false }), "add `sudo: true`");
    bed.settings = settings(json!({ "packages": "virtual" }));
    assert!(bed.apply().failure().message.contains("name the real package"));
}

#[test]
fn a_removal_takes_no_other_package_unless_asked() {
    for manager in ["apt", "dnf"] {
        let mut bed = bed(manager);
        sweep(&mut bed, json!({ "packages": ["app", "lib"] }));
        let remove = |name: &str| json!({ "packages": { "names": name, "absent": true } });
        assert_refused(&mut bed, remove("lib"), "would take app");
        // A plan can't tell that the first step clears the way.
        bed.settings = settings(json!([remove("app"), remove("lib")]));
        assert_eq!(bed.plan("apply").ok().changes.len(), 2);
        let both = json!({ "packages": { "names": "lib", "absent": true, "remove_dependents": true } });
        assert_eq!(sweep(&mut bed, both).len(), 1);
    }
}

#[test]
fn purge_also_takes_what_an_earlier_removal_left() {
    let mut bed = bed("apt");
    node(&mut bed).set("package app", "config-files deinstall 2.0");
    let changes = sweep(&mut bed, json!({ "packages": { "names": "app", "absent": true, "purge": true } }));
    assert_eq!(changes, ["apt-get purge --yes --quiet -- app"]);
}

#[test]
fn dnf_takes_a_version_with_or_without_its_epoch_and_release() {
    let mut bed = bed("dnf");
    assert_eq!(
        sweep(&mut bed, json!({ "packages": "app=1.4" })),
        ["dnf install --assumeyes --refresh app-1.4"]
    );
    for version in ["1.4-1.el9", "0:1.4", "0:1.4-1.el9", "1.*"] {
        bed.settings = settings(json!({ "packages": format!("app={version}") }));
        bed.apply().assert_unchanged();
    }
    assert_refused(&mut bed, json!({ "packages": { "names": "app", "hold": true } }), "versionlock");
}

#[test]
fn a_repository_is_tried_once_and_a_bad_one_is_taken_back_even_after_a_kill() {
    let site = |url: &str| json!({ "repository": { "name": "site", "url": url, "key_file": "key.asc" } });
    for (manager, path, field) in
        [("apt", SOURCE, "Suites: trixie\nComponents: main\n"), ("dnf", REPO, "gpgcheck=1\n")]
    {
        let mut bed = bed(manager);
        assert_eq!(sweep(&mut bed, site("https://example.com/good")).len(), 3);
        assert!(node(&mut bed).text(path).unwrap().contains(field));

        bed.settings = settings(site("https://example.com/bad"));
        let mut cut_off = bed.clone();
        for fetch in [["apt-get", "update"], ["dnf", "makecache"]] {
            cut_off.on(fetch, |_| Reply::error(Code::Unknown));
        }
        cut_off.apply().failure();
        assert!(node(&mut cut_off).exists(path));
        bed.world = cut_off.world;
        assert!(bed.apply().failure().message.contains("removed again"));
        assert!(!node(&mut bed).exists(path) && node(&mut bed).owed.is_empty());

        sweep(&mut bed, site("https://example.com/good"));
        assert_eq!(sweep(&mut bed, json!({ "repository": { "name": "site", "absent": true } })).len(), 2);
    }
}

#[test]
fn a_later_update_that_fails_leaves_a_converged_repository() {
    let mut bed = bed("apt");
    let site =
        json!({ "repository": { "name": "site", "url": "https://example.com/good", "key_file": "key.asc" } });
    sweep(&mut bed, site.clone());
    bed.on(["apt-get", "update"], |_| Reply::fail(100, "E: the network is down"));
    bed.settings = settings(json!([site, { "packages": "app" }]));
    bed.apply().failure();
    assert!(node(&mut bed).exists(SOURCE));
}

#[test]
fn a_component_that_another_files_source_lacks_is_refused() {
    let mut bed = bed("apt");
    bed.on(["apt-get", "indextargets"], |call| {
        match call.argv.iter().any(|word| word == "Component: contrib") {
            true => Reply::ok(),
            false => Reply::out("https://example.com/good/ /etc/apt/sources.list:1\n"),
        }
    });
    let site = json!({ "name": "site", "url": "https://example.com/good", "key_file": "key.asc", "components": ["main", "contrib"] });
    assert_refused(&mut bed, json!({ "repository": site }), "without `contrib`");
}
