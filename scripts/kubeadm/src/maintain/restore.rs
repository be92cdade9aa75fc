//! The action `restore`. Each control plane has its new data ready before any is stopped.
//!
//! Every run restores all members from one snapshot, so one that was cut off is simply run again.

use garboard_sdk::{json::items, prelude::*, systemd::systemctl};

use super::{
    backup::{self, Contents, ENDING},
    containers, reset,
};
use crate::{
    Settings,
    bootstrap::{
        address, cluster_config, configure_nodes, connect,
        discover::RESTORE,
        documents, health, loopback, node_config, patches, program, records,
        traces::{ADMIN_CONF, KUBELET_CONF, SUPER_ADMIN_CONF, Traces},
        vip,
    },
    version::Version,
};

/// Owed on a wiped control plane until it has all that kubeadm makes.
pub const GENERATE: &str = "restore-generate";
const FOLDER: &str = "/var/lib/garboard-restore";
const ARCHIVE: &str = "/var/lib/garboard-restore/backup.tar";

/// $1 is etcd's image, $2 the unpacked backup, $3 etcd's folder, and the rest the command. The new
/// data lies in etcd's folder, which may be a disk of its own. Watchers hold revisions that the
/// snapshot lacks, so its own is raised far past them.
const REBUILD: &str = r#"umask 077
image=$1 backup=$2 data=$3
shift 3
mkdir -p "$data"
rm -rf "$data/garboard-restored"
tar -xf "$backup/backup.tar" -C "$backup"
in_image "$image" "$backup" "$data" "$@" "$backup/snapshot.db" --data-dir "$data/garboard-restored" \
    --bump-revision 1000000000 --mark-compacted"#;

const STOP: &str = "systemctl stop kubelet\nend_control_plane";

/// $1 is etcd's folder. If the file $2 exists, the data there is from a restore that was cut off.
const SWAP: &str = r#"set -e
cd "$1"
[ -d garboard-restored/member ]
if [ ! -e "$2" ] && [ -d member ]; then rm -rf member.before-restore && mv member member.before-restore; fi
touch "$2"
rm -rf member
mv garboard-restored/member member
rmdir garboard-restored"#;

/// All but the certificates that each control plane makes for itself.
const PLACE_KEYS: &str = r#"set -e
mkdir -p /etc/kubernetes/pki
cd "$1/pki"
for name in apiserver apiserver-etcd-client apiserver-kubelet-client front-proxy-client \
    etcd/server etcd/peer etcd/healthcheck-client; do
    rm -f "$name.crt" "$name.key"
done
cp -Rp ./* /etc/kubernetes/pki/"#;

pub fn check(settings: &Settings) -> Result<()> {
    backup::refuse_external_etcd(settings)?;
    ensure!(
        run::chosen().is_none(),
        Code::Invalid,
        "a restore takes every control plane; leave `--nodes` out"
    );
    let advice = "set `backup.identity` to the secret that opens the backup";
    settings.maintain.backup.identity.as_ref().map(drop).ok_or(Error::in_settings("/backup/identity", advice))
}

fn source(settings: &Settings) -> Result<String> {
    let own = &settings.maintain.backup;
    if let Some(file) = &own.file {
        return Ok(file.clone());
    }
    let prefix = backup::prefix(settings);
    let names = File::local(&own.folder).entries()?.unwrap_or_default();
    let newest = names.iter().rfind(|name| name.starts_with(&prefix) && name.ends_with(ENDING));
    let newest =
        newest.with_context(|| format!("{} has no {prefix}*{ENDING}; set `backup.file`", own.folder))?;
    Ok(format!("{}/{newest}", own.folder.trim_end_matches('/')))
}

fn contents(node: &Node) -> Result<Contents> {
    let read =
        node.observe(["tar", "-xOf", ARCHIVE, "backup.json"]).sudo().label("read what the backup holds");
    ensure!(!run::is_plan(), Code::Withheld, "this is known once the backup is on {}", node.name);
    let contents: Json = read.json().context("it is no backup of Garboard's")?;
    ensure!(
        contents["format"] == backup::FORMAT,
        "the backup has a format that this Garboard doesn't know; use a newer one"
    );
    Ok(serde_json::from_value(contents)?)
}

/// age reads the whole file first, and so refuses a wrong key and any damage.
pub fn open(node: &Node, settings: &Settings) -> Result<()> {
    let (path, identity) = (source(settings)?, settings.maintain.backup.identity.as_ref());
    let decrypt = process::observe(["age", "--decrypt", "--identity", "{{IDENTITY}}"]);
    let decrypt = decrypt.scratch_file("IDENTITY", join!(identity.context("no identity is set")?, "\n")?);
    report::note(format!("the backup is {path}"));
    let archive = node.file(ARCHIVE).sudo().mode(0o600);
    // A plan would excuse the failure if it came after a withheld change.
    archive.upload_through(&path, &decrypt).map_err(|error| match error.code {
        Code::Exited => {
            Code::Invalid.with(format!("{path} is damaged, or `backup.identity` is not its key: {error}"))
        }
        _ => error,
    })?;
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
    ensure!(
        traces.is_blank() || traces.is_control_plane() || node.is_owed(GENERATE)?,
        "{} is half set up; `reset` it first",
        node.name
    );
    Ok(())
}

fn rebuilt_key(node: &Node) -> String {
    format!("restore/rebuilt/{}", node.name)
}

fn peer_url(node: &Node, settings: &Settings) -> Result<String> {
    Ok(address::url(&address::of_control_plane(node, settings)?.ip.to_string(), 2380))
}

pub fn rebuild(node: &Node, settings: &Settings) -> Result<()> {
    let (contents, traces) = (contents(node)?, Traces::of(node)?);
    if settings.prepare.bundle.is_none() && !traces.is_control_plane() {
        let config = documents::stream(&init_config(node, &contents, settings)?)?;
        program::kubeadm(node, &["config", "images", "pull"], &config).run()?;
    }
    let mut members = Vec::new();
    for member in inventory::control_planes()? {
        members.push(format!("{}={}", member.kubernetes_name(), peer_url(&member, settings)?));
    }
    let [image, program] = backup::restoring_tool(&contents.etcd_image, settings);
    let data = match traces.is_control_plane() {
        true => reset::etcd_data(&traces)?,
        false => contents.cluster["etcd"]["local"]["dataDir"].as_str().unwrap_or("/var/lib/etcd").into(),
    };
    // A new token gives a new cluster id, so that no member with other data can take part.
    let token = state::this_run().get_or_make("restore/token", || {
        Ok(format!("garboard-{}", std::time::UNIX_EPOCH.elapsed()?.as_secs()))
    })?;
    containers::change(node, "make etcd's data from the snapshot", REBUILD, settings)
        .args([&image, FOLDER, &data, &program, "snapshot", "restore"])
        .args([
            "--name",
            &node.kubernetes_name(),
            "--initial-advertise-peer-urls",
            &peer_url(node, settings)?,
        ])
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
    if Traces::of(node)?.is_blank() {
        node.change_sh(PLACE_KEYS)
            .arg(FOLDER)
            .sudo()
            .owes(GENERATE)
            .label("place the cluster's keys")
            .run()?;
    }
    containers::change(node, "stop the control plane", STOP, settings).owes(RESTORE).run()?;
    node.change_sh(SWAP)
        .args([data, format!("{FOLDER}/swapped")])
        .sudo()
        .label("put the restored data in place")
        .run()
        .map(drop)
}

fn init_config(node: &Node, contents: &Contents, settings: &Settings) -> Result<Vec<Json>> {
    let own = address::of_control_plane(node, settings)?;
    let mut init = node_config::new(node_config::INIT, node, &own, settings)?;
    documents::put(&mut init, "/localAPIEndpoint", node_config::api_endpoint(&own, settings));
    let mut kubelet = node_config::kubelet();
    documents::merge(&mut kubelet, &contents.kubelet);
    Ok(vec![init, cluster_config::for_kubeadm(&contents.cluster), kubelet])
}

fn phase(node: &Node, words: &[&str], settings: &Settings) -> Result<Command> {
    let config = documents::stream(&init_config(node, &contents(node)?, settings)?)?;
    Ok(program::kubeadm(node, &[&["init", "phase"], words].concat(), &config))
}

pub fn start(node: &Node, settings: &Settings) -> Result<()> {
    rebuilt(node)?;
    if node.is_owed(GENERATE)? {
        patches::write(node, settings)?;
        records::write(
            node,
            records::CONTROL_PLANE,
            &records::ControlPlane::new(Json::Null, node, settings)?,
        )?;
        configure_nodes::record(node, &Traces::of(node)?, settings)?;
        for words in [["certs", "all"], ["kubeconfig", "all"], ["etcd", "local"], ["control-plane", "all"]] {
            phase(node, &words, settings)?.run()?;
        }
        if inventory::control_planes()?.first() != Some(node) {
            node.file(SUPER_ADMIN_CONF).sudo().remove()?;
        }
        let traces = Traces::of(node)?;
        if settings.bootstrap.loopback {
            loopback::point_kubeconfigs(node, &traces, settings).map(Command::run).transpose()?;
        }
        vip::converge(node, &traces, ADMIN_CONF, settings)?;
        phase(node, &["kubelet-start"], settings)?.run()?;
    }
    systemctl(node, ["start", "kubelet"]).run().map(drop)
}

pub fn confirm(node: &Node, settings: &Settings) -> Result<()> {
    ensure!(!run::is_plan(), Code::Withheld, "{} serves the restored cluster after apply", node.name);
    let traces = Traces::of(node)?;
    let advice =
        "Its data from before is in member.before-restore, beside etcd's; `restore` can be run again";
    let explain = |error| health::explain(node, advice, error);
    health::wait_for_api(node, &traces.api_url()?, settings).map_err(explain)?;
    if node.is_owed(GENERATE)? {
        health::wait_for_kubelet(node, &traces, settings).map_err(explain)?;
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
        documents::merge(
            ready,
            &json!({ "status": "Unknown", "reason": "Wiped", "message": "The node is blank." }),
        );
        kubectl::node(node)
            .subresource("status")
            .merge_patch(&json!({ "status": { "conditions": conditions } }))?;
    }
    Ok(())
}
