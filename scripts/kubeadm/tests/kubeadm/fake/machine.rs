//! Debian's programs. A node with no facts is a blank Debian 13 with swap on.
//!
//! | fact | holds |
//! |---|---|
//! | `package NAME` | dpkg's status, want and version |
//! | `unit NAME` | its active and enabled states |
//! | `survey` | lines that go before the survey's own, and so win |
//! | `stock containerd` | the version that the distribution offers |
//! | `stale containerd` | the one that its lists have until an update |
//! | `port ADDRESS/PORT` | what a connection from it prints, in place of a refusal |
//! | `no dpkg` | true on another system |
//! | `containerd-runs` | the config that the daemon last read |
//!
//! A program of Kubernetes is a file that holds its version, and an image archive is its index.json.

use garboard_sdk::{
    FileKind,
    prelude::*,
    testing::{Bed, Call, FakeNode, Reply},
};
use toml_edit::{DocumentMut, Item};

pub const CONFIG: &str = "/etc/containerd/config.toml";
const STOCK_CONTAINERD: &str = "1.7.24~ds1-6+deb13u1";
const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];

pub fn install(bed: &mut Bed) {
    looks(bed);
    apt(bed);
    system(bed);
    containerd(bed);
    for harmless in ["apt-get update", "systemctl daemon-reload", "ctr --address"] {
        bed.repeatable(harmless);
    }
}

fn text<'a>(node: &'a FakeNode, fact: &str, blank: &'a str) -> &'a str {
    node.fact(fact).as_str().unwrap_or(blank)
}

/// The facts that start with this key, as a script prints them.
fn listed(node: &FakeNode, key: &str) -> String {
    let facts = node.facts.iter().filter(|(name, _)| name.starts_with(&format!("{key} ")));
    facts.map(|(name, value)| format!("{name} {}\n", value.as_str().unwrap_or_default())).collect()
}

fn when(condition: bool, line: &str) -> String {
    if condition { format!("{line}\n") } else { String::new() }
}

pub fn program(node: &FakeNode, name: &str) -> Option<String> {
    node.text(&format!("/usr/local/bin/{name}")).or_else(|| node.text(&format!("/usr/bin/{name}")))
}

pub fn common(node: &FakeNode) -> String {
    let joined = when(node.exists("/etc/kubernetes/kubelet.conf"), "joined");
    let version = |name| Some(format!("{name} {}\nprogram {name}\n", program(node, name)?));
    let programs: String = PROGRAMS.into_iter().chain(["containerd"]).filter_map(version).collect();
    format!(
        "machine x86_64\nos debian\n{joined}{programs}{}{}",
        listed(node, "package"),
        listed(node, "unit")
    )
}

pub fn paths_below(node: &FakeNode, folder: &str) -> Vec<String> {
    node.files.keys().filter(|path| path.starts_with(&format!("{folder}/"))).cloned().collect()
}

fn on_look(bed: &mut Bed, label: &str, answer: fn(&FakeNode) -> String) {
    bed.on_label(label, move |call| Reply::out(answer(call.node())));
}

fn looks(bed: &mut Bed) {
    on_look(bed, "survey the node", |node| {
        let (name, address) = (&node.info.name, &node.info.cluster_address);
        let image =
            super::kubeadm::api_image(node).map(|image| format!("image {image}\n")).unwrap_or_default();
        format!(
            "{image}{}\n{}release 13\nmachine-id id-of-{name}\nsystemd\n{}address lo 127.0.0.1\naddress eth0 {address}\n\
             resolved {address}\nclock {}\n",
            text(node, "survey", ""),
            common(node),
            when(node.fact("cgroup-v1").is_null(), "controllers cpuset cpu io memory pids"),
            std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
                + node.fact("clock").as_i64().unwrap_or(0),
        )
    });
    bed.on_label("try the other nodes' ports", |call| {
        let targets = call.argv[4..].to_vec();
        let node = call.node();
        let line =
            |target| format!("{target} {}\n", text(node, &format!("port {target}"), "Connection refused"));
        Reply::out(targets.iter().map(line).collect::<String>())
    });
    on_look(bed, "look at the packages", common);
    bed.on_label("look at Kubernetes' programs", |call| {
        if call.argv.len() > 4 && call.node().fact("no dpkg") == true {
            return Reply::fail(1, "this is neither Debian nor Ubuntu");
        }
        Reply::out(common(call.node()))
    });
    on_look(bed, "look at the host", |node| {
        let folders = node.files.iter().filter(|(_, file)| file.kind == FileKind::Directory);
        let folders: String = folders.map(|(path, _)| format!("folder {path}\n")).collect();
        format!("{}hostname {}\n{folders}", common(node), text(node, "hostname", "debian"))
    });
    on_look(bed, "look at the kernel", |node| {
        let swap = when(node.fact("swap-off").is_null(), "swap /swapfile file 4092 0 -2");
        swap + &["module", "sysctl", "swap-unit"].map(|key| listed(node, key)).concat()
    });
    on_look(bed, "look at the CNI plugins", |node| {
        let line = |path: &String| match node.text(path) {
            Some(_) => format!("plugin {}\n", path.rsplit('/').next().unwrap()),
            None => format!("dead {path}\n"),
        };
        let offered = paths_below(node, "/usr/lib/cni").into_iter().map(|path| format!("offered {path}\n"));
        paths_below(node, "/opt/cni/bin").iter().map(line).chain(offered).collect()
    });
    on_look(bed, "look at the images", |node| {
        let line = |path: &String| match path.rsplit('/').next().unwrap() {
            name if name.ends_with(".names") => format!("archive {name} {}", node.text(path).unwrap()),
            _ => format!("upload {path}\n"),
        };
        let kept: String = paths_below(node, "/var/lib/garboard-images").iter().map(line).collect();
        format!("machine x86_64\n{}{kept}", listed(node, "image"))
    });
}

fn apt(bed: &mut Bed) {
    bed.on_label("look at dpkg", |call| {
        let now = call.world.now.as_secs();
        let node = call.node();
        let is_locked = node.fact("dpkg-locked-until").as_u64().is_some_and(|end| now < end);
        let lock = when(is_locked, "lock 812 unattended-upgr /var/lib/dpkg/lock-frontend");
        Reply::out(lock + &when(node.fact("dpkg-interrupted") == true, "interrupted"))
    });
    bed.on(["apt-get", "indextargets"], |call| {
        let node = call.node();
        let lines = |path: &String| -> String {
            let text = node.text(path).unwrap();
            let words = text.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
            words
                .filter(|word| word.contains("://"))
                .map(|url| format!("{}/ {path}:1\n", url.trim_end_matches('/')))
                .collect()
        };
        Reply::out(paths_below(node, "/etc/apt/sources.list.d").iter().map(lines).collect::<String>())
    });
    bed.on_label("fetch the repository's key", |call| match call.node().fact("package curl") {
        Json::Null => Reply::fail(127, "sh: 1: curl: not found"),
        _ => Reply::out(format!("-----BEGIN PGP PUBLIC KEY BLOCK-----\n{}\n", call.argv[4])),
    });
    bed.on(["dpkg", "--force-confdef"], |call| done(call, "dpkg-interrupted", Json::Null));
    bed.on(["apt-get", "update"], |call| done(call, "stale containerd", Json::Null));
    bed.on(["apt-cache", "policy"], |call| {
        let is_dockers = call.argv[3] == "containerd.io";
        let node = call.node();
        let candidate = match is_dockers {
            true if node.exists("/etc/apt/sources.list.d/garboard-docker.sources") => {
                "2.2.0-2~debian.13~trixie"
            }
            true => return Reply::ok(),
            false => text(node, "stale containerd", text(node, "stock containerd", STOCK_CONTAINERD)),
        };
        Reply::out(format!("containerd:\n  Installed: (none)\n  Candidate: {candidate}\n"))
    });
    bed.on(["apt-get", "install"], apt_install);
    bed.on(["apt-get", "--simulate"], |call| {
        let (verb, names) = (call.argv[4].clone(), call.argv[5..].to_vec());
        let node = call.node();
        let line = |name: &str| match (verb.as_str(), node.fact(&format!("package {name}")).is_null()) {
            ("install", true) => format!("Inst {name} (1 stable [amd64])\n"),
            ("install", false) => format!("Inst {name} [1] (2 stable [amd64])\n"),
            _ => {
                let needer =
                    node.fact(&format!("needs {name}")).as_str().map(|other| format!("Purg {other} [1]\n"));
                format!("{}Purg {name} [1]\n", needer.unwrap_or_default())
            }
        };
        let names = names.iter().filter(|name| !name.starts_with('-') && !name.ends_with('-'));
        Reply::out(names.map(|name| line(name.split('=').next().unwrap())).collect::<String>())
    });
    bed.on(["apt-get", "purge"], |call| {
        for name in call.argv[2..].iter().filter(|word| !word.starts_with('-')) {
            let node = call.node();
            node.remove(&format!("/usr/bin/{name}"));
            node.set(&format!("package {name}"), Json::Null);
            node.set(&format!("unit {name}"), Json::Null);
            match name.as_str() {
                "containerd" => node.set("containerd-runs", Json::Null),
                "containernetworking-plugins" => node.remove("/usr/lib/cni"),
                _ => {}
            }
        }
        Reply::ok()
    });
    bed.on(["apt-mark"], |call| {
        for name in &call.argv[3..] {
            let (from, to) =
                if call.argv[1] == "hold" { (" install ", " hold ") } else { (" hold ", " install ") };
            let fact = format!("package {name}");
            let state = text(call.node(), &fact, "").replace(from, to);
            call.node().set(&fact, state);
        }
        Reply::ok()
    });
}

fn apt_install(call: &mut Call) -> Reply {
    assert_eq!(call.env["DEBIAN_FRONTEND"], "noninteractive");
    let argv = call.argv;
    let node = call.node();
    if node.fact("dpkg-interrupted") == true {
        return Reply::fail(100, "E: dpkg was interrupted, you must manually run 'dpkg --configure -a'");
    }
    for argument in argv[2..].iter().filter(|argument| !argument.starts_with('-')) {
        if let Some(name) = argument.strip_suffix('-') {
            assert!(!argv.contains(&"--no-remove".into()));
            node.set(&format!("package {name}"), Json::Null);
            continue;
        }
        let (name, version) = argument.trim_end_matches("-*").split_once('=').unwrap_or((argument, "1"));
        if text(node, &format!("package {name}"), "").contains(" hold ") {
            return Reply::fail(100, "E: Held packages were changed and -y was used");
        }
        let sources = paths_below(node, "/etc/apt/sources.list.d");
        let has_source = |part: &str| sources.iter().any(|path| node.text(path).unwrap().contains(part));
        match name {
            "kubeadm" | "kubelet" | "kubectl" if has_source(version.rsplit_once('.').unwrap().0) => {
                node.write(&format!("/usr/bin/{name}"), format!("v{version}"));
            }
            "containerd" => {
                let cni = "[plugins.\"io.containerd.grpc.v1.cri\".cni]\nbin_dir = \"/usr/lib/cni\"\n";
                let version = text(node, "stock containerd", STOCK_CONTAINERD).to_owned();
                place_containerd(node, &version, &format!("version = 2\n\n{cni}"));
            }
            "containerd.io" if has_source("Suites: trixie") => {
                place_containerd(node, "v2.2.0 1c4457e", "disabled_plugins = [\"cri\"]\n");
            }
            "containernetworking-plugins" => {
                for plugin in ["bridge", "host-local", "loopback", "portmap", "ptp"] {
                    node.write(&format!("/usr/lib/cni/{plugin}"), plugin);
                }
            }
            "kubeadm" | "kubelet" | "kubectl" | "containerd.io" => {
                return Reply::fail(100, format!("E: Unable to locate package {name}"));
            }
            _ => {}
        }
        node.set(&format!("package {name}"), format!("installed install {version}-1.1"));
    }
    Reply::ok()
}

/// A running containerd. A config that is there already stays.
pub fn place_containerd(node: &mut FakeNode, version: &str, config: &str) {
    node.write("/usr/bin/containerd", format!("containerd github.com/containerd/containerd {version}"));
    let config = node.text(CONFIG).unwrap_or(config.into());
    node.write(CONFIG, config.as_str());
    node.set("containerd-runs", config);
    node.set("unit containerd", "active enabled");
}

fn done(call: &mut Call, fact: &str, value: impl Into<Json>) -> Reply {
    assert!(call.sudo, "{:?} needs root", call.argv);
    call.node().set(fact, value);
    Reply::ok()
}

fn system(bed: &mut Bed) {
    bed.on(["hostname"], |call| done(call, "hostname", call.argv[1].as_str()));
    bed.on(["swapoff", "--all"], |call| done(call, "swap-off", true));
    bed.on(["modprobe", "--all"], |call| {
        call.argv[2..].iter().for_each(|name| call.node().set(&format!("module {name}"), ""));
        Reply::ok()
    });
    bed.on(["sysctl", "-w"], |call| {
        assert!(!call.node().fact("module br_netfilter").is_null(), "the bridge's sysctls need its module");
        for (key, value) in call.argv[2..].iter().filter_map(|pair| pair.split_once('=')) {
            call.node().set(&format!("sysctl {}", key.replace('.', "/")), value);
        }
        Reply::ok()
    });
    bed.on(["ln", "-s", "-t"], |call| {
        for target in &call.argv[4..] {
            let path = format!("{}/{}", call.argv[3], target.rsplit('/').next().unwrap());
            assert!(!call.node().exists(&path), "{path} exists");
            call.node().write(&path, target.as_str()).kind = FileKind::Symlink;
        }
        Reply::ok()
    });
    bed.on_label("look at the unit", |call| {
        let fact = format!("unit {}", call.argv[4]);
        let (state, enablement) = text(call.node(), &fact, "inactive disabled").split_once(' ').unwrap();
        Reply::out(format!("root\nActiveState {state}\nenablement {enablement}"))
    });
    bed.on(["systemctl", "daemon-reload"], |_| Reply::ok());
    bed.on(["systemctl", "mask", "swap.target"], |call| done(call, "swap-unit swap.target", "masked"));
    bed.on(["systemctl", "disable", "extra.swap"], |call| done(call, "swap-unit extra.swap", "disabled"));
    bed.on(["systemctl", "enable", "kubelet"], |call| done(call, "unit kubelet", "inactive enabled"));
    bed.on(["systemctl", "enable", "--now", "iscsid"], |call| done(call, "unit iscsid", "active enabled"));
    bed.on(["systemctl", "status", "--no-pager", "--full", "--lines=25"], |call| {
        Reply::out(format!("{}.service: Failed with result 'exit-code'.", call.argv[6])).status(3)
    });

    bed.on(["systemctl", "try-restart", "systemd-resolved"], |call| {
        let has_servers = call.node().exists("/etc/systemd/resolved.conf.d/garboard.conf");
        done(call, "resolves", has_servers)
    });
    bed.on(["getent", "hosts"], |call| Reply::ok_if(call.node().fact("resolves") == true));
    bed.on_label("replace resolv.conf", |call| {
        let (content, argv) = (call.stdin.clone(), call.argv);
        rename(call.node(), &argv[4], &argv[5]);
        call.node().write(&argv[4], content);
        Reply::ok()
    });
    bed.on(["mv", "/etc/resolv.conf.before-garboard"], |call| {
        let argv = call.argv;
        rename(call.node(), &argv[1], &argv[2]);
        Reply::ok()
    });
}

fn rename(node: &mut FakeNode, from: &str, to: &str) {
    let file = node.files.remove(from).unwrap();
    node.files.insert(to.into(), file);
}

fn containerd(bed: &mut Bed) {
    bed.on_label("look at containerd", |call| {
        let repository = call.option("--image-repository").unwrap_or("registry.k8s.io".into());
        let mark = &call.argv[5];
        let node = call.node();
        let ours = paths_below(node, "/etc/containerd").into_iter();
        let ours = ours
            .filter(|path| node.text(path).unwrap().starts_with(mark))
            .map(|path| format!("ours {path}\n"));
        let runs = node.fact("containerd-runs").as_str();
        let lines = [
            when(program(node, "kubeadm").is_some(), &format!("image {repository}/pause:3.10")),
            when(runs.is_some(), "plugin TYPE ID PLATFORMS STATUS"),
            when(
                runs.is_some_and(|config| !config.contains("\"cri\"")),
                "plugin io.containerd.grpc.v1  cri  linux/amd64  ok  ",
            ),
        ];
        Reply::out(format!("{}codename trixie\n{}{}", common(node), lines.concat(), ours.collect::<String>()))
    });
    bed.on(["containerd", "--config"], |call| {
        let config = &call.scratch_files["CONFIG"];
        if config.contains("oom_score = \"") {
            return Reply::fail(1, "containerd: failed to unmarshal TOML: Can't convert high(string) to int");
        }
        let mut lines = Vec::new();
        flatten("", config.parse::<DocumentMut>().unwrap().as_item(), &mut lines);
        lines.retain(|line| !line.ends_with(".bin_dir = /opt/cni/bin"));
        // containerd 2.0.0 to 2.0.5 drop the CRI keys of a version-2 config.
        if program(call.world.node(call.node_name.unwrap()), "containerd").unwrap().contains("v2.0.4") {
            lines.retain(|line| !line.contains("grpc.v1.cri"));
        }
        lines.sort();
        Reply::out(lines.join("\n"))
    });
    bed.on(["systemctl", "restart", "containerd"], |call| {
        let config = call.node().text(CONFIG).unwrap_or_default();
        done(call, "containerd-runs", config)
    });
    bed.on(["ctr", "--address"], |call| {
        let path = call.argv.last().unwrap();
        let index: Json = call.node().text(path).unwrap().parse().unwrap();
        let name = index["manifests"][0]["annotations"]["io.containerd.image.name"].as_str().unwrap();
        done(call, &format!("image {name}"), "")
    });
    bed.on(["tar", "-xOf"], |call| match (&call.argv[2], call.argv[4].as_str()) {
        (path, "index.json") => Reply::out(call.node().text(path).unwrap()),
        (_, member) => Reply::fail(2, format!("tar: {member}: Not found in archive")),
    });
}

fn flatten(path: &str, item: &Item, lines: &mut Vec<String>) {
    match item.as_table_like() {
        Some(table) => table.iter().for_each(|(key, item)| flatten(&format!("{path}.{key}"), item, lines)),
        None => lines.push(format!("{path} = {}", item.as_str().unwrap_or(item.to_string().trim()))),
    }
}
