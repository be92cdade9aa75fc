//! The stage `kubeconfig`.

use garboard_sdk::prelude::*;

use crate::{Settings, configs, machines, talosctl};

pub fn run(settings: &Settings) -> Result<()> {
    configs::require_current(settings)?;
    fetch(settings)?;
    kubectl::Connection::from_file(file(settings)).publish()?;
    let api = talosctl::patiently(settings, "the API server to be ready").through_errors();
    api.until(|| kubectl::server_info("/readyz").map(|_| true))
}

/// For earlier stages, on a live cluster.
pub fn connect(settings: &Settings) -> Result<()> {
    fetch(settings)?;
    kubectl::Connection::from_file(file(settings)).publish()
}

fn file(settings: &Settings) -> File {
    settings.file("private/kubeconfig").mode(0o600)
}

fn fetch(settings: &Settings) -> Result<()> {
    let file = file(settings);
    // Each fetch gives a new certificate, so it is renewed only along with the talosconfig.
    let source = settings.file("private/kubeconfig.source").mode(0o600).show_diff();
    let digest = settings.file(configs::TALOSCONFIG).sha256()?.unwrap_or_default();
    if !file.exists()? || source.read_text()?.as_ref() != Some(&digest) {
        let node = machines::first_control_plane()?;
        file.write(talosctl::observe(settings, &node, &["kubeconfig", "-"]).secret()?)?;
        source.write(digest)?;
    }
    Ok(())
}
