//! The action `restore`. Each control plane has its new data ready before any is stopped.
//!
//! Every run restores all members from one snapshot, so one that was cut off is simply run again.

use garboard_cluster::{machine::containerd::config::REGISTRY_FOLDER, prelude::*};
use garboard_sdk::{json::items, systemd::systemctl};

use super::{
    backup::{self, Contents},
    reset, rollback,
};
use crate::{
    Settings,
    bootstrap::{
        cluster_config, configure_nodes, connect,
        discover::RESTORE,
        kubelet, loopback, named_files, node_config, patches, program, records,
        traces::{ADMIN_CONF, KUBELET_CONF, SUPER_ADMIN_CONF, Traces},
    },
};

/// Owed on a wiped control plane until it has all that kubeadm makes.
pub const GENERATE: &str = "restore-generate";
const FOLDER: &str = "/var/lib/garboard-restore";
const ARCHIVE: &str = "/var/lib/garboard-restore/backup.tar";

pub fn check(settings: &Settings) -> Result<()> {
    backup::refuse_external_etcd(settings)?;
    ensure!(
        run::chosen().is_none(),
        Code::Invalid,
        "a restore takes every control plane; leave `--nodes` out"
    );
    if rollback::is_chosen(settings) {
        settings.backup.require_recipients()?;
    }
    settings.backup.identity().map(drop)
}

fn contents(node: &Node) -> Result<Contents> {
    let read =
        node.observe(["tar", "-xOf", ARCHIVE, "backup.json"]).sudo().label("read what the backup holds");
    ensure!(!run::is_plan(), Code::Withheld, "this is known once the backup is on {}", node.name);
    let contents: Json = read.json().context("it is no backup of Garboard's")?;
    ensure!(
        (1..=backup::FORMAT).any(|format| contents["format"] == format),
        "the backup has a format that this Garboard doesn't know; use a newer one"
    );
    Ok(serde_json::from_value(contents)?)
}

pub fn open(node: &Node, settings: &Settings) -> Result<()> {
    let archive = node.file(ARCHIVE).sudo().mode(0o600);
    let path = match rollback::is_chosen(settings) {
        true => rollback::fetched()?,
        false => settings.backup.chosen(&settings.cluster_name())?,
    };
    settings.backup.upload(&path, &archive)?;
    if run::is_plan() {
        return Ok(());
    }
    let fits = contents(node).and_then(|contents| refuse_misfit(node, &contents, settings));
    if fits.as_ref().is_err_and(|error| matches!(error.code, Code::Failed | Code::Exited)) {
        archive.remove()?;
    }
    fits.context(path)
}

fn refuse_misfit(node: &Node, contents: &Contents, settings: &Settings) -> Result<()> {
    let traces = Traces::of(node)?;
    let version = contents.cluster["kubernetesVersion"].as_str().and_then(Version::parse);
    let version = version.context("it doesn't say its version")?;
    ensure!(version == settings.version, "it is of version {version}; set `version: {version}`");
    ensure!(
        traces.versions()?.iter().all(|running| *running == version),
        "it is of version {version}, and {} runs another; `reset` the cluster first",
        node.name
    );
    ensure!(
        traces.authority().is_none_or(|its| Some(its) == contents.authority),
        "it is of another cluster than {}; if that is meant, `reset` the cluster first",
        node.name
    );
    if node.is_owed(GENERATE)? {
        return Ok(());
    }
    ensure!(
        traces.is_unconfigured() || traces.is_control_plane(),
        "{} is half set up; `reset` it first",
        node.name
    );
    // A live node keeps its manifests. Format 1 doesn't say whether there was a key.
    ensure!(
        traces.is_unconfigured()
            || contents.format == 1
            || named_files::encryption_config(&traces)? == contents.encryption_config,
        "its Secrets are not encrypted as the API server of {} expects; `reset` the cluster first",
        node.name
    );
    if traces.is_control_plane() { Ok(()) } else { traces.refuse_foreign_etcd_data(node) }
}

fn rebuilt_key(node: &Node) -> String {
    format!("restore/rebuilt/{}", node.name)
}

fn peer_url(node: &Node, settings: &Settings) -> Result<String> {
    Ok(address::url(&address::of_control_plane(node, settings.vip())?.ip.to_string(), 2380))
}

pub fn rebuild(node: &Node, settings: &Settings) -> Result<()> {
    let (contents, traces) = (contents(node)?, Traces::of(node)?);
    if settings.bundle.is_none() && !traces.is_control_plane() {
        let config = documents::stream(&init_config(node, &contents, settings)?)?;
        program::kubeadm(node, &["config", "images", "pull"], &config).run()?;
    }
    let mut members = Vec::new();
    for member in inventory::control_planes()? {
        members.push(format!("{}={}", member.kubernetes_name(), peer_url(&member, settings)?));
    }
    let [image, program] = settings.backup.restoring_tool(&contents.etcd_image);
    let data = match traces.is_control_plane() {
        true => reset::etcd_data(&traces)?,
        false => contents.cluster["etcd"]["local"]["dataDir"].as_str().unwrap_or("/var/lib/etcd").into(),
    };
    // A new token gives a new cluster id, so that no member with other data can take part.
    let token = state::this_run().get_or_make("restore/token", || {
        Ok(format!("garboard-{}", std::time::UNIX_EPOCH.elapsed()?.as_secs()))
    })?;
    let label = "make etcd's data from the snapshot";
    let command = static_pod::change(node, label, sh!("restore_rebuild.sh"), settings.socket());
    let proxy = settings.proxy_rules()?.variables();
    proxy
        .into_iter()
        .fold(command, |command, (name, value)| command.env(name, value))
        .env("REGISTRIES", REGISTRY_FOLDER)
        .args([&image, FOLDER, &data, &program, "snapshot", "restore"])
        .args(["--name", &node.kubernetes_name()])
        .args(["--initial-advertise-peer-urls", &peer_url(node, settings)?])
        .args(["--initial-cluster", &members.join(","), "--initial-cluster-token", &token.into_text()?])
        .run()?;
    state::this_run().set(&rebuilt_key(node), data)
}

/// etcd's folder on this node, once every control plane has its new data.
fn rebuilt(node: &Node) -> Result<String> {
    if run::is_plan() {
        return reset::etcd_data(&Traces::of(node)?);
    }
    for other in inventory::control_planes()? {
        ensure!(
            state::this_run().get(&rebuilt_key(&other))?.is_some(),
            "{} has no restored data, so nothing is stopped; a restore takes every control plane and stage",
            other.name
        );
    }
    state::this_run().need_text(&rebuilt_key(node))
}

pub fn stop(node: &Node, settings: &Settings) -> Result<()> {
    let data = rebuilt(node)?;
    let saved = if run::is_plan() { None } else { Some(contents(node)?) };
    let place_files = || saved.as_ref().map_or(Ok(()), |contents| place_files(node, contents));
    let is_blank = Traces::of(node)?.is_unconfigured();
    if is_blank {
        // These go first, since an encryption config among the keys must be set aside before they replace it.
        place_files()?;
        let folder =
            cluster_config::certificates_folder(saved.as_ref().map_or(&Json::Null, |it| &it.cluster));
        let copy =
            node.change_sh(sh!("restore_keys.sh")).args([FOLDER, "/etc/kubernetes/pki", folder]).sudo();
        copy.owes(GENERATE).label("place the cluster's keys").run()?;
    }
    static_pod::change(node, "stop the control plane", sh!("restore_stop.sh"), settings.socket())
        .owes(RESTORE)
        .run()?;
    if !is_blank {
        place_files()?;
    }
    let swap = node.change_sh(sh!("restore_swap.sh")).args([data, format!("{FOLDER}/swapped")]).sudo();
    swap.label("put the restored data in place").run().map(drop)
}

fn place_files(node: &Node, contents: &Contents) -> Result<()> {
    if contents.files.is_empty() {
        return Ok(());
    }
    let key = contents.encryption_config.as_deref().unwrap_or_default();
    let place = node.change_sh(sh!("restore_files.sh")).args([FOLDER, key]).args(&contents.files).sudo();
    place.label("place the files that the control plane reads").run().map(drop)
}

fn init_config(node: &Node, contents: &Contents, settings: &Settings) -> Result<Vec<Json>> {
    let own = address::of_control_plane(node, settings.vip())?;
    let mut init = node_config::new(node_config::INIT, node, &own, settings)?;
    documents::put(&mut init, "/localAPIEndpoint", node_config::api_endpoint(&own, settings));
    let mut kubelet = node_config::kubelet();
    documents::merge(&mut kubelet, &contents.kubelet);
    let mut cluster = contents.cluster.clone();
    merge(&mut cluster, &contents.edits.clone().into());
    Ok(vec![init, cluster_config::for_kubeadm(&cluster), kubelet])
}

fn phase(node: &Node, words: &[&str], settings: &Settings) -> Result<Command> {
    let config = documents::stream(&init_config(node, &contents(node)?, settings)?)?;
    Ok(program::kubeadm(node, &[&["init", "phase"], words].concat(), &config))
}

pub fn start(node: &Node, settings: &Settings) -> Result<()> {
    rebuilt(node)?;
    if node.is_owed(GENERATE)? {
        patches::write(node, settings)?;
        let mut record = records::ControlPlane::new(Json::Null, node, settings)?;
        if !contents(node)?.edits.is_empty() {
            // As before the backup, they count as another's, so that no later stage drops the edits.
            (record.fields, record.manifests) =
                (cluster_config::split_asked(settings)?.0, Some(Default::default()));
        }
        records::write(node, records::CONTROL_PLANE, &record)?;
        configure_nodes::record(node, &Traces::of(node)?, settings)?;
        for words in [["certs", "all"], ["kubeconfig", "all"], ["etcd", "local"], ["control-plane", "all"]] {
            phase(node, &words, settings)?.run()?;
        }
        if inventory::control_planes()?.first() != Some(node) {
            node.file(SUPER_ADMIN_CONF).sudo().remove()?;
        }
        let traces = Traces::of(node)?;
        if settings.loopback {
            loopback::point_kubeconfigs(node, &traces, settings).map(Command::run).transpose()?;
        }
        node_config::converge_vip(node, &traces, ADMIN_CONF, settings)?;
        phase(node, &["kubelet-start"], settings)?.run()?;
    }
    systemctl(node, ["start", "kubelet"]).run().map(drop)
}

pub fn confirm(node: &Node, settings: &Settings) -> Result<()> {
    ensure!(!run::is_plan(), Code::Withheld, "{} serves the restored cluster after apply", node.name);
    let traces = Traces::of(node)?;
    let advice =
        "Its data from before is in member.before-restore*, beside etcd's; `restore` can be run again";
    let explain = |error| kubelet::explain(node, advice, error);
    health::wait_for_api(node, &traces.api_url()?, settings.patience()).map_err(explain)?;
    let cause = "An API server is not ready while it can't decrypt the Secrets: check its encryption config";
    health::wait_until_ready(node, &traces.api_url()?, settings.patience())
        .map_err(|error| kubelet::explain(node, &format!("{cause}. {advice}"), error))?;
    if node.is_owed(GENERATE)? {
        kubelet::wait(node, &traces, settings).map_err(explain)?;
        phase(node, &["mark-control-plane"], settings)?.run()?;
        // Without this, the kubelet would keep a certificate that it can't renew.
        phase(node, &["kubelet-finalize", "all"], settings)?.settles(GENERATE).run()?;
    }
    node.settle(RESTORE)?;
    node.file(FOLDER).sudo().remove_all().map(drop)
}

/// A kubelet registers only as it starts, and kubeadm joins no node whose Node is Ready.
pub fn wake_worker(node: &Node, settings: &Settings) -> Result<()> {
    if Traces::of(node)?.has(KUBELET_CONF) {
        return systemctl(node, ["restart", "kubelet"]).run().map(drop);
    }
    connect::cluster(settings)?;
    let object = kubectl::node(node).get()?.unwrap_or_default();
    let mut conditions = items(&object["status"]["conditions"]).to_vec();
    if let Some(ready) = conditions.iter_mut().find(|it| it["type"] == "Ready" && it["status"] == "True") {
        merge(ready, &json!({ "status": "Unknown", "reason": "Wiped", "message": "The node was wiped." }));
        kubectl::node(node)
            .subresource("status")
            .merge_patch(&json!({ "status": { "conditions": conditions } }))?;
    }
    Ok(())
}
