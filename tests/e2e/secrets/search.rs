//! Looking for a secret in all that a run shows and leaves.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use super::TOKEN;
use crate::harness::{Finished, HERE, Project};

/// A piece of the secret that `text` holds: as it is, which finds escaped forms too, in hex or in base64.
pub fn piece_in(text: &str, secret: &str) -> Option<String> {
    let hex = hex::encode(secret);
    let mut forms = vec![(secret.to_owned(), 10), (hex.to_uppercase(), 20), (hex, 20)];
    forms.extend((0..3).map(|skipped| (STANDARD_NO_PAD.encode(&secret[skipped..]), 16)));
    forms.iter().find_map(|(form, length)| {
        let length = form.len().min(*length);
        let mut pieces = (0..=form.len() - length).map(|start| &form[start..start + length]);
        pieces.find(|piece| text.contains(piece)).map(str::to_owned)
    })
}

/// Each file at or below `path` that holds a piece of the secret.
pub fn files_with(path: &Path, secret: &str) -> Vec<String> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| files_with(&entry.unwrap().path(), secret)).collect();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    piece_in(&text, secret).map(|piece| format!("{piece:?} in {}", path.display())).into_iter().collect()
}

/// In the run's output, the state, the journal, and the notes on this machine.
fn leaks(project: &Project, run: &Finished, secret: &str) -> Vec<String> {
    let folders = [project.path(".garboard"), project.home(), project.home().with_file_name("notes")];
    let in_files = folders.iter().flat_map(|folder| files_with(folder, secret));
    let shown = [&run.stdout, &run.stderr].into_iter().flat_map(|text| text.lines());
    let in_output = shown.filter_map(|line| Some(format!("{:?} in {line:.600}", piece_in(line, secret)?)));
    in_files.chain(in_output).collect()
}

impl Finished {
    #[track_caller]
    pub fn hides(self, project: &Project, secrets: &[&str]) -> Self {
        let found: Vec<_> = secrets.iter().flat_map(|secret| leaks(project, &self, secret)).collect();
        assert!(found.is_empty(), "garboard {} leaked:\n{}", self.arguments, found.join("\n"));
        self
    }
}

#[test]
fn the_search_finds_text_that_garboard_does_not_know_to_be_secret() {
    for spell in ["cat", "base64", "{ printf x; cat; } | base64", "od -An -tx1 | tr -d ' '", "tail -c 12"] {
        let calls = format!("[{{ exec: \"cat token.txt | {spell}\" }}]");
        let project = Project::with_puppet(HERE, &format!("- {{ name: tell, nodes: all, calls: {calls} }}"));
        project.write("token.txt", TOKEN);
        let found = leaks(&project, &project.play(&["-vv", "apply"]), TOKEN).join("\n");
        for place in [".garboard/lab", r#""event":"note""#, "TRACE"] {
            assert!(found.contains(place), "{spell}: nothing in {place}, only:\n{found}");
        }
    }
}
