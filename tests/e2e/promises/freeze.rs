//! Makes a release's `made` folder, for tools/freeze.

use std::{fs, path::Path};

use garboard_bed::{
    api_server::ApiServer,
    guests,
    http_server::{HttpServer, Reply},
    registry::Registry,
};
use serde_json::{Value as Json, json};

use super::{
    Release,
    answers::{note, without},
    copy, files, modules,
    names::{self, Names},
    stored::{COPIES, LOCAL, RECORDED, Sample},
    write,
};
use crate::harness::{Project, ROOT, built};

/// The web server, as the site's environment names it.
const SITE: &str = "site.example";

#[test]
#[ignore = "it writes to the checkout; tools/freeze runs it"]
fn make_a_release() {
    let release = Release { number: std::env::var("GARBOARD_FREEZE").expect("use tools/freeze") };
    fs::create_dir(release.path("made")).unwrap();
    let save = |name: &str, content: &[u8]| write(&release.path("made").join(name), content);
    copy(&Path::new(ROOT).join("wit"), &release.path("made/wit"));
    save("puppet.wasm", &without_paths(&guests::build("puppet").unwrap()));
    save("conformance.wasm", &without_paths(&built("tests/conformance/c")));
    save("transcript.txt", modules::transcript(&release).as_bytes());
    save_artifact(&release);
    save_samples(&release);
    for (name, answers) in [
        ("state", state_answers(&release)),
        ("on-node", on_node_answers(&release)),
        ("recording", recording_answers(&release)),
        ("environments", environment_answers(&release)),
        ("scenarios", scenario_answers(&release)),
    ] {
        save(&format!("answers/{name}.jsonl"), answers.as_bytes());
    }
    for (list, names) in [
        ("commands", names::commands()),
        ("workflows", names::workflows()),
        ("json", names::json_fields(&release)),
    ] {
        save(
            &format!("names/{list}.txt"),
            names.into_iter().map(|name| name + "\n").collect::<String>().as_bytes(),
        );
    }
    assert_anonymous(&release);
}

/// Messages for a crash name source files. Their folders are written over, byte for byte.
fn without_paths(module: &Path) -> Vec<u8> {
    let cargo =
        std::env::var_os("CARGO_HOME").map_or(std::env::home_dir().unwrap().join(".cargo"), Into::into);
    let crates = fs::read_dir(cargo.join("registry/src")).unwrap().map(|entry| entry.unwrap().path());
    let mut bytes = fs::read(module).unwrap();
    for folder in crates.chain([module.parent().unwrap().canonicalize().unwrap()]) {
        let folder = folder.as_os_str().as_encoded_bytes();
        while let Some(start) = bytes.windows(folder.len()).position(|window| window == folder) {
            bytes[start + 1..start + folder.len()].fill(b'_');
        }
    }
    bytes
}

fn save_artifact(release: &Release) {
    let (registry, module) = (Registry::start(false).unwrap(), release.path("made/conformance.wasm"));
    let reference = format!("oci://{}/conformance:1", registry.host());
    let pushed = Project::new("").run(&["push", "--json", module.to_str().unwrap(), &reference]).exits(0);
    let blob = |digest: &str| fs::read(registry.blob(digest)).unwrap();
    let manifest = blob(pushed.lines()[0]["pinned"].as_str().unwrap().split_once('@').unwrap().1);
    let config = serde_json::from_slice::<Json>(&manifest).unwrap()["config"]["digest"].take();
    write(&release.path("made/oci/config.json"), blob(config.as_str().unwrap()));
    write(&release.path("made/oci/manifest.json"), manifest);
}

fn save_samples(release: &Release) {
    let server = HttpServer::start(|request| match request.target.as_str() {
        "/hang-up" => Reply::hang_up(),
        _ => Reply::ok("hello"),
    })
    .unwrap();
    let address = format!("127.0.0.1:{}", server.port());
    let site = || {
        let project = release.project("site");
        project.write("garboard.yaml", project.read("garboard.yaml").replace(SITE, &address));
        project.write("kubeconfig", ApiServer::shared().kubeconfig());
        project
    };
    let save = |project: &Project, from: &str, to: &str| {
        let folder = project.path("").canonicalize().unwrap();
        for (name, content) in files(&project.path(from)) {
            let text = String::from_utf8(content).unwrap().replace(&address, SITE);
            let text = anonymous(&text.replace(folder.to_str().unwrap(), "/home/ops/lab"));
            write(&release.path(to).join(name), text);
        }
    };

    let project = site();
    let stages = "keep,publish-from-node,change,request,report,end";
    project.run(&["apply", "--json", "--only", stages]).as_expected().exits(1);
    project.run(&["apply", "--only", "cut-off"]).exits(1);
    project.play(&["record", "-o", "recording", "--only", RECORDED]);
    let mut running = project.spawn(&["apply", "--only", "linger"]);
    running.wait_for("its change started", |_| project.has("started"));
    running.kill();
    save(&project, LOCAL, "made/state");
    save(&project, "recording", "made/recording");

    let project = site();
    project.play(&["apply", "-f", "on-node.yaml", "--only", "keep,publish-from-local,reboot"]);
    save(&project, COPIES, "made/on-node");
}

/// Replaces the values of the fields that tell of this machine, and leaves every other byte.
fn anonymous(text: &str) -> String {
    let made_up =
        json!({ "user": "ops", "owner": "ops", "group": "ops", "machine": "laptop", "pid_space": "a boot" });
    let documents = serde_json::Deserializer::from_str(text).into_iter::<Json>().map(Result::unwrap);
    let mut text = text.to_owned();
    for document in documents {
        let observations = document["observations"].as_array().into_iter().flatten();
        let metadata = observations.map(|seen| &seen["answer"]["ok"]["metadata"]);
        for fields in metadata.chain([&document, &document["record"]["began"]]) {
            for (key, other) in made_up.as_object().unwrap().iter().filter(|(key, _)| fields[key].is_string())
            {
                for space in ["", " "] {
                    let field = |value| format!("\"{key}\":{space}{value}");
                    text = text.replace(&field(&fields[key]), &field(other));
                }
            }
        }
    }
    text
}

fn assert_anonymous(release: &Release) {
    let (checkout, home) = (Path::new(ROOT).canonicalize().unwrap(), std::env::home_dir().unwrap());
    let machine = format!("\"{}\"", rustix::system::uname().nodename().to_string_lossy());
    let folders = [checkout, home, std::env::temp_dir()].map(|folder| format!("{}/", folder.display()));
    for (name, content) in files(&release.path("made")) {
        for private in folders.iter().chain([&machine]) {
            assert!(
                !String::from_utf8_lossy(&content).contains(private),
                "{} holds {private}",
                name.display()
            );
        }
    }
}

/// Each journal's every line.
fn logs(project: &Project, file: &str, folder: &str) -> String {
    let log = |(name, journal): (&Path, &Vec<u8>)| {
        let run = name.to_str()?.strip_suffix(".jsonl")?;
        let log = note(project, &["log", "-f", file, run], Some);
        assert_eq!(log.lines().count() - 1, str::from_utf8(journal).unwrap().lines().count(), "{log}");
        Some(log)
    };
    let journals = files(&project.path(folder).join("journal"));
    journals.iter().filter_map(|(name, journal)| log((name, journal))).collect()
}

fn state_answers(release: &Release) -> String {
    let Sample { project, .. } = Sample::local(release);
    let status =
        note(&project, &["status", "--journal-only"], |line| Some(without(line, &["expires", "next"])));
    status + &logs(&project, "garboard.yaml", LOCAL)
}

fn on_node_answers(release: &Release) -> String {
    let project = release.project("site");
    copy(&release.path("made/on-node"), &project.path(COPIES));
    logs(&project, "on-node.yaml", COPIES)
}

fn recording_answers(release: &Release) -> String {
    let project = release.project("site");
    copy(&release.path("made/recording"), &project.path("recording"));
    note(&project, &["plan", "--against", "recording", "--only", RECORDED], |line| {
        matches!(line["event"].as_str(), Some("change" | "task-ended"))
            .then(|| without(line, &["milliseconds", "diff"]))
    })
}

fn environment_answers(release: &Release) -> String {
    let (project, written) = (release.project("environments"), files(&release.path("written/environments")));
    let environments = written.iter().filter(|(name, _)| name.extension().is_some_and(|it| it == "yaml"));
    let text: String = environments.clone().map(|(_, text)| String::from_utf8_lossy(text)).collect();
    let (schema, mut keys) = (serde_json::from_str(garboard_environment::SCHEMA).unwrap(), Names::new());
    names::add_settings(&mut keys, "", &schema, &schema);
    keys.retain(|key| {
        !key.contains(" = ") && !text.contains(&format!("{}:", key.rsplit('.').next().unwrap()))
    });
    assert!(keys.is_empty(), "no file in written/environments has these keys: {keys:#?}");

    let steady = |line| Some(without(line, &["sources", "summary"]));
    let names = environments.map(|(name, _)| name.to_str().unwrap());
    let questions = names.flat_map(|name| [["inventory", "-f", name], ["config", "-f", name]]);
    let questions = questions.chain([["stages", "-f", "every-key.yaml"], ["stages", "-f", "terraform.yaml"]]);
    questions.map(|arguments| note(&project, &arguments, steady)).collect()
}

fn scenario_answers(release: &Release) -> String {
    note(&release.project("scenarios"), &["test"], |line| Some(without(line, &["checks"])))
}
