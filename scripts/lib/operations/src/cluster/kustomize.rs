//! `kustomize`: what `kustomize build` makes of a local folder.

use garboard_sdk::{json::text, kubectl::Manifests};

use super::{
    check_namespace, require,
    set::{self, Applied},
};
use crate::prelude::*;

/// What kustomize puts before the literals, patches and lines of files that its errors quote.
const QUOTES: [&str; 7] = ["anchor '", "literal sources [", "`", "[patch: ", "line [", "map[", "{\""];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "path"))]
pub struct Kustomize {
    /// The folder that holds the kustomization.
    #[schemars(extend("x-local" = "path"))]
    pub path: String,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,
    /// Deletes the objects that have left the set.
    #[serde(default)]
    pub prune: bool,
    /// The name under which the workflow remembers these objects [the stage's].
    #[schemars(extend("minLength" = 1))]
    pub set: Option<String>,
}

pub fn check(kustomize: &Kustomize) -> Result<()> {
    require(!kustomize.path.is_empty(), "/path", "the path is empty")?;
    let why = "give a local folder, whose kustomization may list the URL under `resources`";
    require(!kustomize.path.contains("://"), "/path", why)?;
    check_namespace(kustomize.namespace.as_deref())
}

pub fn run(call: &Call, kustomize: &Kustomize) -> Result<Applied> {
    set::converge(&manifests(kustomize)?, &set::name(call, kustomize.set.as_deref()), kustomize.prune)
        .map_err(without_quotes)
}

/// The host runs the program, and keeps what it prints.
pub fn manifests(Kustomize { path, namespace, ignore_fields, .. }: &Kustomize) -> Result<Manifests> {
    ensure!(
        File::local(path).exists()?,
        Code::Invalid,
        "{path} does not exist; paths start at the environment file"
    );
    // Otherwise `github.com/x/y` would be cloned, and `-x` be an option.
    let folder = if path.starts_with('/') { path.clone() } else { format!("./{path}") };
    let name = format!("kustomize build {path}");
    let build = process::observe(["kustomize", "build", &folder]).label(&name);
    Ok(set::placed(kubectl::manifests("").add_output(name, build), namespace.as_deref(), ignore_fields))
}

/// Cuts kustomize's complaint off where it may begin to quote a Secret.
fn without_quotes(mut error: Error) -> Error {
    let Some(details) = error.details.as_mut().filter(|it| it["output"].is_string()) else { return error };
    let output = text(&details["output"]);
    let complaint = output.find("Error: ").and_then(|start| output.get(start..)).unwrap_or_default();
    let end = QUOTES.iter().filter_map(|start| complaint.find(start)).min();
    details["output"] = match end.and_then(|end| complaint.get(..end)) {
        None if !complaint.is_empty() => complaint.into(),
        start => {
            format!("{}[the rest may quote a Secret; run the command to see it]", start.unwrap_or_default())
                .into()
        }
    };
    error
}
