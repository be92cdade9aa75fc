//! Which cluster a folder and a Terraform state belong to.

use garboard_sdk::prelude::*;

use crate::{Settings, terraform};

pub const MARKER: &str = "garboard-cluster.json";

#[derive(Deserialize)]
struct Owner {
    format: Option<u32>,
    id: u32,
    name: String,
}

impl Owner {
    fn check(&self, what: &str, settings: &Settings) -> Result<()> {
        let (Self { id, name, .. }, ours) = (self, &settings.cluster);
        ensure!(
            self.format.is_none_or(|format| format == 1),
            "{what} is from a newer Garboard; upgrade this one"
        );
        ensure!(
            *id == ours.id && *name == ours.name,
            Code::Invalid,
            "{what} belongs to the cluster {name} (id {id}), and this is {} (id {}); give each cluster its own \
             `directory` and state",
            ours.name,
            ours.id
        );
        Ok(())
    }
}

fn marker_text(settings: &Settings) -> String {
    json!({ "format": 1, "id": settings.cluster.id, "name": settings.cluster.name }).to_string()
}

/// Whether it exists. Another cluster's is an error.
pub fn check_marker(marker: &File, settings: &Settings) -> Result<bool> {
    let Some(text) = marker.read_text()? else { return Ok(false) };
    let owner: Owner = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("read the marker {}", marker.path()))?;
    owner.check(marker.path(), settings).map(|()| true)
}

pub fn mark(marker: &File, settings: &Settings) -> Result<()> {
    if !check_marker(marker, settings)? {
        marker.write(marker_text(settings) + "\n")?;
    }
    Ok(())
}

/// The markers, and the state if it can be read without `init`.
pub fn check(settings: &Settings) -> Result<()> {
    check_marker(&settings.file(MARKER), settings)?;
    if settings.file(&settings.terraform.folder).exists()? {
        check_state(settings)?;
    }
    Ok(())
}

/// Returns `false` if the state can be read only after `init`.
pub fn check_state(settings: &Settings) -> Result<bool> {
    let marker = settings.terraform_file(MARKER);
    let is_marked = check_marker(&marker, settings)?;
    let listed = terraform::observe(settings, ["state", "list"]).output()?;
    if terraform::asks_for_init(&listed)? {
        return Ok(false);
    }
    if terraform::failed_with(&listed, "No state file was found")? || listed.text()?.is_empty() {
        return Ok(true);
    }
    let what = format!("the Terraform state of {}", settings.path(&settings.terraform.folder));
    let output = terraform::observe(settings, ["output", "-json", "cluster"]).output()?;
    if !terraform::failed_with(&output, "\"cluster\" not found")? {
        return output.json::<Owner>()?.check(&what, settings).map(|()| true);
    }
    // A first apply that was cut off may have left resources and no outputs.
    ensure!(
        is_marked,
        Code::Invalid,
        "{what} has resources, and no output `cluster` to say whose. If they are this cluster's, write {} to {}",
        marker_text(settings),
        marker.path()
    );
    Ok(true)
}
