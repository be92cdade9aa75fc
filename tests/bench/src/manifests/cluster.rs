//! An API server at the far end of a link, and verified runs against it.

use std::{collections::BTreeMap, fs, net::Ipv4Addr, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use garboard_bed::{api_server::ApiServer, relay::Relay, tools};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::objects::{KINDS, Objects};
use crate::{
    contender::{Contender, isolated},
    run::{self, Watch},
};

/// Not `system:masters`, whose requests are exempt from priority and fairness.
const ADMINISTRATORS: &str = "administrators";

pub struct Cluster<'a> {
    garboard: &'a Path,
    /// The contenders' working directory and home, so it holds their caches.
    folder: TempDir,
    samples: usize,
    _relay: Option<Relay>,
    server: ApiServer,
}

impl<'a> Cluster<'a> {
    pub fn start(garboard: &'a Path, round_trip: Duration) -> Result<Self> {
        let server = ApiServer::start_with(&["--enable-priority-and-fairness=true"])?;
        let group = format!("--group={ADMINISTRATORS}");
        server.kubectl(&[
            "create",
            "clusterrolebinding",
            ADMINISTRATORS,
            "--clusterrole=cluster-admin",
            &group,
        ])?;
        let address = (Ipv4Addr::LOCALHOST, server.port()).into();
        let relay =
            (!round_trip.is_zero()).then(|| Relay::with_handshake(address, round_trip / 2)).transpose()?;
        let url = format!("https://{}", relay.as_ref().map_or(address, Relay::socket_addr));
        let kubeconfig = server.kubeconfig_for("operator", ADMINISTRATORS)?.replace(&server.url(), &url);
        let environment = json!({
            "name": "bench",
            "nodes": { "here": { "local": true } },
            "kubernetes": { "kubeconfig": "kubeconfig" },
            "workflows": [{ "use": "builtin:steps", "with": { "steps": [{ "name": "all", "apply": "manifests" }] } }],
        });
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("kubeconfig"), kubeconfig)?;
        fs::write(folder.path().join("garboard.yaml"), format!("{environment:#}"))?;
        Ok(Self { garboard, folder, samples: 0, _relay: relay, server })
    }

    /// Applies objects that the server has never had, then the same again, and gives the two figures.
    pub fn sample(&mut self, contender: Contender, count: usize, watch: Watch) -> Result<[f64; 2]> {
        self.samples += 1;
        let objects = Objects::new(format!("s{}", self.samples), count);
        let manifests = self.folder.path().join("manifests");
        if manifests.exists() {
            fs::remove_dir_all(&manifests)?;
        }
        objects.write(&manifests)?;
        let apply = || {
            let figure = run::logged(vec![self.command(contender)?], self.folder.path(), watch)?;
            anyhow::Ok((figure, self.versions(&objects)?))
        };
        let ((new, made), (unchanged, left)) = (apply()?, apply()?);
        ensure!(made == left, "applying the same manifests again changed an object");
        Ok([new, unchanged])
    }

    fn command(&self, contender: Contender) -> Result<Command> {
        let folder = self.folder.path();
        if contender == Contender::Garboard {
            let mut command = isolated(self.garboard, folder);
            command.arg("apply").env("GARBOARD_NOTES", folder.join("notes"));
            return Ok(command);
        }
        let mut command = isolated(&tools::find("kubectl")?, folder);
        command.args(["apply", "--server-side", "--kubeconfig", "kubeconfig", "-f", "manifests"]);
        Ok(command)
    }

    /// The resource version of each object. It fails unless each is there, as its manifest says.
    fn versions(&self, objects: &Objects) -> Result<Vec<Json>> {
        let listed = self.server.get(&[KINDS, "-A", "-l", &format!("sample={}", objects.sample)])?;
        let name = |object: &Json| format!("{} {}", object["kind"], object["metadata"]["name"]);
        let items = listed["items"].as_array().context("kubectl gave no list")?;
        let live: BTreeMap<_, _> = items.iter().map(|object| (name(object), object)).collect();
        let version = |wanted: &Json| {
            let found = live.get(&name(wanted)).with_context(|| format!("{} is missing", name(wanted)))?;
            ensure!(includes(found, wanted), "{} is not as its manifest says", name(wanted));
            Ok(found["metadata"]["resourceVersion"].clone())
        };
        objects.files.iter().flatten().map(version).collect()
    }
}

/// The server adds defaults, so `found` may have more fields.
fn includes(found: &Json, wanted: &Json) -> bool {
    match (found, wanted) {
        (_, Json::Object(fields)) => fields.iter().all(|(key, field)| includes(&found[key], field)),
        (Json::Array(found), Json::Array(wanted)) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| includes(found, wanted))
        }
        _ => found == wanted,
    }
}
