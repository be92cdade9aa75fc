//! What a release stored opens whole, and what a later one might store is refused untouched.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use garboard_bed::api_server::ApiServer;
use serde_json::Value as Json;

use super::{Release, answers, copy, files};
use crate::harness::Project;

pub const LOCAL: &str = ".garboard/lab";
pub const COPIES: &str = ".garboard/lab/on-node";
pub const RECORDED: &str = "recall,look,derive,ask,follow";
const RECALL: [&str; 3] = ["apply", "--only", "recall,find-cluster"];
const ON_NODE: [&str; 2] = ["-f", "on-node.yaml"];

/// A release's site with its sample of the state, in which a killed run still holds the lock.
pub struct Sample {
    pub project: Project,
    pub killed: String,
    folder: PathBuf,
}

impl Sample {
    pub fn local(release: &Release) -> Self {
        let project = release.project("site");
        Self::at(release, project.path(LOCAL), project)
    }

    fn at(release: &Release, folder: PathBuf, project: Project) -> Self {
        copy(&release.path("made/state"), &folder);
        let lock = fs::read_dir(folder.join("lock")).unwrap().next().unwrap().unwrap();
        // However slow the test is, the lease is current.
        File::open(lock.path()).unwrap().set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
        Self { project, killed: lock.file_name().into_string().unwrap(), folder }
    }
}

/// Where the local node keeps the state, for root or for another user.
fn on_the_node(project: &Project) -> PathBuf {
    let notes = if rustix::process::geteuid().is_root() { "../notes" } else { ".garboard" };
    project.home().join(notes).join("_state/lab")
}

#[test]
fn state_opens_whole_here_and_on_a_node() {
    for release in Release::all() {
        let (on_node, site) = (release.project("site"), release.read("written/site/garboard.yaml"));
        on_node.write("garboard.yaml", format!("{site}state: {{ node: here }}\n"));
        for sample in [Sample::local(&release), Sample::at(&release, on_the_node(&on_node), on_node)] {
            let Sample { project, killed, folder } = &sample;
            let before = files(folder);
            answers::assert_same(project, &release.read("made/answers/state.jsonl"));
            assert_eq!(project.status()["unfinished"][0]["run"], *killed);
            assert!(files(folder) == before, "reading the state changed it");

            project.write("kubeconfig", ApiServer::shared().kubeconfig());
            project.run(&RECALL).exits(4).says(killed);
            project.run(&["unlock", killed]).exits(0);
            project.play(&RECALL).counts([0, 2, 0]);
            project.write("go", "");
            project
                .play(&["apply", "--only", "keep,linger"])
                .says(&format!("run {killed} ended as it began"));
            assert_eq!(project.status()["unfinished"], Json::Array(Vec::new()));
            project.play(&RECALL).counts([0, 2, 0]);
        }
    }
}

#[test]
fn a_moved_journal_and_its_values_return_to_their_wiped_node() {
    for release in Release::all() {
        let project = release.project("site");
        copy(&release.path("made/on-node"), &project.path(COPIES));
        answers::assert_same(&project, &release.read("made/answers/on-node.jsonl"));
        project.write("kubeconfig", ApiServer::shared().kubeconfig());
        project.play(&[&ON_NODE, &RECALL[..]].concat()).counts([0, 2, 0]);

        fs::remove_dir_all(project.path(".garboard")).unwrap();
        answers::assert_same(&project, &release.read("made/answers/on-node.jsonl"));
        project.play(&[&ON_NODE, &RECALL[..]].concat()).counts([0, 2, 0]);
    }
}

#[test]
fn a_recording_gives_the_same_plan() {
    for release in Release::all() {
        let project = release.project("site");
        copy(&release.path("made/recording"), &project.path("recording"));
        ["token.txt", "key.txt"].iter().for_each(|secret| fs::remove_file(project.path(secret)).unwrap());
        let plan = project.play(&["plan", "--against", "recording", "--only", RECORDED]);
        assert_eq!(plan.summary()["after_apply"], 0, "{plan}");
        // The first release showed the content of a file whose mode denies others.
        let answers = release.read("made/answers/recording.jsonl");
        let answers = answers.replace("update seen/motd\"", "update seen/motd (content not shown)\"");
        answers::assert_same(&project, &answers);
    }
}

/// Puts a 9 before each format's number.
fn newer(text: &str) -> String {
    text.replace("\"format\":", "\"format\":9").replace("\"format\":9 ", "\"format\": 9")
}

/// With `file` edited, the command must ask for an upgrade, and leave the file as it is.
#[track_caller]
fn assert_refused(
    project: &Project,
    file: &str,
    edit: impl Fn(&str) -> String,
    arguments: &[&str],
    status: i32,
) {
    let good = project.read(file);
    let edited = edit(&good);
    project.write(file, &edited);
    project.run(arguments).exits(status).says("newer Garboard").says("upgrade Garboard");
    assert_eq!(project.read(file), edited);
    project.write(file, good);
}

/// Edits the text of the value at this pointer in values.json.
fn in_values(pointer: &'static str, edit: fn(&str) -> String) -> impl Fn(&str) -> String {
    move |file| {
        let mut file: Json = serde_json::from_str(file).unwrap();
        let value = file.pointer_mut(pointer).unwrap();
        *value = edit(value.as_str().unwrap()).into();
        file.to_string()
    }
}

#[test]
fn a_newer_format_of_each_kind_is_refused_and_left_as_it_is() {
    for release in Release::all() {
        let Sample { project, killed, folder } = Sample::local(&release);
        let (values, keep) = (format!("{LOCAL}/values.json"), ["apply", "--only", "keep"]);
        assert_refused(&project, &format!("{LOCAL}/lock/{killed}/lease.json"), newer, &keep, 1);
        fs::remove_dir_all(folder.join("lock")).unwrap();

        let (journal, before) = (format!("{LOCAL}/journal/{killed}.jsonl"), files(&folder));
        assert_refused(&project, &values, newer, &keep, 1);
        assert_refused(&project, &journal, newer, &keep, 1);
        assert_refused(&project, &journal, newer, &["log", &killed], 1);
        assert!(files(&folder) == before, "a refused run changed the state");

        let newer_seal = |sealed: &str| {
            BASE64_STANDARD.encode([&[99], &BASE64_STANDARD.decode(sealed).unwrap()[1..]].concat())
        };
        let secret = in_values("/values/own~1puppet/password/sealed", newer_seal);
        assert_refused(&project, &values, secret, &RECALL, 1);
        assert_refused(&project, &values, in_values("/values/host/cluster/text", newer), &RECALL, 1);

        copy(&release.path("made/on-node"), &project.path(COPIES));
        let carried = format!("{COPIES}/carried-values.json");
        assert_refused(&project, &carried, newer, &[&ON_NODE, &keep[..]].concat(), 1);
        copy(&release.path("made/recording"), &project.path("recording"));
        assert_refused(&project, "recording/recording.json", newer, &["plan", "--against", "recording"], 2);
    }
}
