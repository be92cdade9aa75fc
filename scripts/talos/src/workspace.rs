//! The stage `workspace`: the cluster's folder, what Git must ignore in it, and the templates.

use garboard_cluster::git_ignore;
use garboard_sdk::{git, prelude::*};

use crate::{Settings, binding, machines, settings::Template};

/// Each of these can hold a secret in the clear.
const IGNORED: [&str; 8] = [
    "/private/",
    "talsecret.yaml",
    "talsecret.yml",
    "garboard-talconfig.yaml",
    "garboard.auto.tfvars.json",
    "garboard.tfplan",
    "*.tfstate*",
    ".terraform/",
];

pub fn run(settings: &Settings) -> Result<()> {
    let marker = settings.file(binding::MARKER);
    binding::check_marker(&marker, settings)?;
    File::local(&settings.directory).mode(0o700).make_directory()?;
    let checkouts = settings.templates.keys().map(|name| format!("/{name}/"));
    git_ignore::add(&settings.file(".gitignore"), IGNORED.map(String::from).into_iter().chain(checkouts))?;
    binding::mark(&marker, settings)?;
    for (name, template) in &settings.templates {
        remote(template).sync(&settings.path(name), &template.reference)?;
    }
    // A repository inside the folder doesn't heed the .gitignore above it, and its own is the template's.
    let mut folder = String::new();
    for part in settings.terraform.folder.split('/') {
        folder += &format!("{part}/");
        let git = settings.file(&format!("{folder}.git"));
        if git.stat()?.is_some_and(|found| found.kind == FileKind::Directory) {
            let ignored = IGNORED.into_iter().chain([binding::MARKER]).map(String::from);
            git_ignore::add(&settings.file(&format!("{folder}.git/info/exclude")), ignored)?;
        }
    }
    let resolved = masked(json!({ "format": 1, "settings": settings, "machines": machines::all(settings)? }));
    settings.file("private/resolved.json").mode(0o600).hide_diff().write(format!("{resolved:#}\n")).map(drop)
}

pub fn remote(template: &Template) -> git::Remote {
    let remote = git::remote(&template.repository);
    match &template.token {
        Some(token) => remote.token(&template.user, token),
        None => remote,
    }
}

fn masked(json: Json) -> Json {
    match json {
        Json::Object(fields) if fields.contains_key("$secret") => "(secret)".into(),
        Json::Object(fields) => fields.into_iter().map(|(key, part)| (key, masked(part))).collect(),
        Json::Array(items) => items.into_iter().map(masked).collect(),
        other => other,
    }
}
