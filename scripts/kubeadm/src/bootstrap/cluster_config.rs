//! The ClusterConfiguration: a new cluster's, and what the settings change in a live one's.
//!
//! In this file each `extraArgs` is a map from a name to its values, whatever the API version, so that
//! arguments merge by name.

use garboard_cluster::{documents::take, etcd::ClientFiles, prelude::*, releases::KUBELET_LOCAL_MODE};

use super::{
    arguments::{self, V1BETA3, V1BETA4},
    connect, node_config, stacked_etcd,
};
use crate::{
    Settings,
    settings::kubeadm::{Arguments, Component, Fields},
};

pub const KIND: &str = "ClusterConfiguration";
/// On kubeadm's ConfigMap: the changeable fields that the settings last had.
pub const ANNOTATION: &str = "garboard/fields-v1";
pub const ETCD_PREFIX: &str = "/apiServer/extraArgs/etcd-prefix";
pub const SANS: &str = "/apiServer/certSANs";

/// What new manifests are enough for. Anything else is in certificates, add-ons or data.
const CHANGEABLE: [&str; 8] = [
    "/apiServer/extraArgs",
    "/apiServer/extraEnvs",
    "/apiServer/extraVolumes",
    "/controllerManager",
    "/scheduler",
    "/etcd/local/extraArgs",
    "/etcd/local/extraEnvs",
    "/etcd/external/endpoints",
];

/// The documents of the operator's own file.
pub fn own_documents(settings: &Settings) -> Result<Vec<Json>> {
    let Some(path) = &settings.kubeadm.config_file else { return Ok(Vec::new()) };
    let invalid = |text: String| Error::in_settings("/kubeadm/config_file", text);
    let text = File::local(path).read_text()?.ok_or_else(|| invalid(format!("{path} does not exist")))?;
    let all = json::all_from_yaml(&text).map_err(|error| invalid(format!("{path}: {error}")))?;
    if all.iter().any(|document| !document["kind"].is_string() || !document["apiVersion"].is_string()) {
        return Err(invalid(format!("each document of {path} needs a `kind` and an `apiVersion`")));
    }
    Ok(all)
}

pub fn own_document(settings: &Settings, kind: &str) -> Result<Json> {
    let found = own_documents(settings)?.into_iter().find(|document| document["kind"] == kind);
    Ok(found.unwrap_or_else(|| json!({})))
}

/// That of the operator's own file, or else the newest that this version of kubeadm takes.
pub fn api_version(settings: &Settings) -> Result<&'static str> {
    let is_old = own_documents(settings)?.iter().any(|document| document["apiVersion"] == V1BETA3);
    let apis = releases::of(settings.version).config_apis;
    Ok(if is_old || !apis.contains(&V1BETA4) { V1BETA3 } else { V1BETA4 })
}

/// The one that is asked for, in whichever way.
pub fn image_repository(settings: &Settings) -> Result<Option<String>> {
    Ok(asked(settings)?["imageRepository"].as_str().map(String::from))
}

/// Those of its feature gates that this version of kubeadm has locked or removed.
pub fn retired_gates(config: &Json, version: Version) -> Vec<String> {
    let gates = config["featureGates"].as_object().into_iter().flat_map(Fields::keys);
    gates.filter(|gate| releases::has_retired(version, gate)).cloned().collect()
}

/// kubeadm carries such gates through an upgrade, and then refuses the configuration that has them.
pub fn without_retired_gates(mut config: Json, version: Version) -> Json {
    for gate in retired_gates(&config, version) {
        let was_on = take(&mut config, &format!("/featureGates/{gate}")) == Some(true.into());
        if gate == "PublicKeysECDSA" && was_on {
            put(&mut config, "/encryptionAlgorithm", "ECDSA-P256");
        }
    }
    config
}

/// A line for each of its flags with which the etcd of this version of Kubernetes wouldn't start.
pub fn dropped_etcd_flags(config: &Json, version: Version) -> Vec<String> {
    let local = &config["etcd"]["local"];
    let pinned = Version::parse(json::text(&local["imageTag"])).map(|tag| (tag.major, tag.minor));
    let etcd @ (major, minor) = pinned.unwrap_or(releases::of(version).etcd);
    let flags = local["extraArgs"].as_object().into_iter().flat_map(Fields::keys);
    let dropped = flags.filter(|flag| releases::etcd_has_dropped(etcd, flag));
    dropped
        .map(|flag| format!("Kubernetes {version} runs etcd {major}.{minor}, which has no `{flag}`"))
        .collect()
}

pub fn certificates_folder(config: &Json) -> &str {
    config["certificatesDir"].as_str().unwrap_or("/etc/kubernetes/pki").trim_end_matches('/')
}

pub fn by_name(arguments: &Arguments) -> Fields {
    let each = arguments.iter();
    each.map(|(name, values)| (name.clone(), values.iter().map(|value| value.text()).collect())).collect()
}

fn convert_arguments(mut config: Json, convert: impl Fn(&Json) -> Json) -> Json {
    for component in Component::ALL {
        if let Some(arguments) = config.pointer_mut(&format!("{}/extraArgs", component.section())) {
            *arguments = convert(arguments);
        }
    }
    config
}

pub fn from_kubeadm(config: Json) -> Json {
    convert_arguments(config, arguments::by_name)
}

pub fn for_kubeadm(config: &Json) -> Json {
    let api_version = config["apiVersion"].as_str().unwrap_or_default();
    let config = match Version::parse(json::text(&config["kubernetesVersion"])) {
        Some(version) => without_retired_gates(config.clone(), version),
        None => config.clone(),
    };
    convert_arguments(config, |arguments| arguments::for_version(api_version, arguments))
}

/// Only what the operator has asked for, with no default: a live cluster's own values stand for the rest.
pub fn asked(settings: &Settings) -> Result<Json> {
    let mut config = json!({});
    let defaults = crate::settings::default_networking();
    for (key, value) in networking(settings).as_object().into_iter().flatten() {
        if *value != defaults[key] {
            put(&mut config, &format!("/networking/{key}"), value.clone());
        }
    }
    put(&mut config, "/clusterName", settings.cluster_name.clone());
    put(&mut config, "/imageRepository", settings.image_repository.clone());
    let endpoint = settings.endpoint.as_ref().or(settings.vip.as_ref().map(|vip| &vip.address));
    put(&mut config, "/controlPlaneEndpoint", endpoint.cloned());
    if let Some(external) = &settings.external_etcd {
        put(&mut config, "/etcd/external/endpoints", external.endpoints.clone());
        if external.prefix.is_some() {
            put(&mut config, ETCD_PREFIX, [external.prefix("")]);
        }
    }
    if settings.loopback {
        put(&mut config, "/apiServer/extraArgs/bind-address", ["0.0.0.0"]);
    }
    merge(&mut config, &from_kubeadm(own_document(settings, KIND)?));
    merge(&mut config, &from_kubeadm(settings.kubeadm.cluster_configuration.clone().into()));

    let extra = &settings.kubeadm.extra_args;
    let all = [&extra.api_server, &extra.controller_manager, &extra.scheduler, &extra.etcd];
    for (component, arguments) in Component::ALL.into_iter().zip(all).filter(|(_, all)| !all.is_empty()) {
        put(&mut config, &format!("{}/extraArgs", component.section()), by_name(arguments));
    }
    add_sans(&mut config, settings.kubeadm.sans.iter().chain(settings.vip.iter().map(|vip| &vip.address)));
    for key in ["/apiVersion", "/kind", "/kubernetesVersion"] {
        take(&mut config, key);
    }
    if let Some(endpoint) = config["controlPlaneEndpoint"].as_str() {
        let (host, port) = address::split(endpoint, settings.kubeadm.api_port)
            .with_context(|| format!("the endpoint `{endpoint}` is not HOST or HOST:PORT"))?;
        put(&mut config, "/controlPlaneEndpoint", address::with_port(&host, port));
    }
    Ok(config)
}

fn networking(settings: &Settings) -> Json {
    let ranges = |text: &str| text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    json!({
        "podSubnet": ranges(&settings.pod_cidr),
        "serviceSubnet": ranges(&settings.service_cidr),
        "dnsDomain": settings.dns_domain,
    })
}

fn add_sans(config: &mut Json, names: impl IntoIterator<Item: AsRef<str>>) {
    let mut all = config.pointer(SANS).and_then(Json::as_array).cloned().unwrap_or_default();
    for name in names.into_iter().map(|name| Json::from(name.as_ref().to_lowercase())) {
        if !all.contains(&name) {
            all.push(name);
        }
    }
    if !all.is_empty() {
        put(config, SANS, all);
    }
}

pub fn chosen_endpoint(settings: &Settings) -> Result<Option<(String, u16)>> {
    Ok(asked(settings)?["controlPlaneEndpoint"].as_str().and_then(|text| address::split(text, 6443)))
}

/// For a cluster whose first control plane has this address.
pub fn new(settings: &Settings, first_address: &str) -> Result<Json> {
    let api_version = api_version(settings)?;
    let mut config = json!({
        "apiVersion": api_version,
        "kind": KIND,
        "kubernetesVersion": format!("v{}", settings.version),
        "clusterName": settings.cluster_name(),
        // Without one, kubeadm can never add a control plane.
        "controlPlaneEndpoint": address::with_port(first_address, settings.kubeadm.api_port),
        "networking": networking(settings),
    });
    if let Some(time) = settings.kubeadm.timeouts.control_plane.filter(|_| api_version == V1BETA3) {
        put(&mut config, "/apiServer/timeoutForControlPlane", node_config::duration(time));
    }
    let has_gate = !releases::has_retired(settings.version, KUBELET_LOCAL_MODE);
    if settings.loopback && releases::of(settings.version).has_kubelet_local_mode() && has_gate {
        // It would send a joining control plane's kubelet to its own address.
        put(&mut config, &format!("/featureGates/{KUBELET_LOCAL_MODE}"), false);
    }
    merge(&mut config, &asked(settings)?);
    if let Some(external) = &settings.external_etcd {
        let ClientFiles { ca, certificate, key } = stacked_etcd::CLIENT;
        put(&mut config, "/etcd/external", json!({ "caFile": ca, "certFile": certificate, "keyFile": key }));
        if config.pointer(ETCD_PREFIX).is_none() {
            let prefix = external.prefix(config["clusterName"].as_str().unwrap_or_default());
            put(&mut config, ETCD_PREFIX, [prefix]);
        }
    }
    add_sans(&mut config, ["127.0.0.1", "localhost"]);
    Ok(config)
}

/// What the operator has asked for: the fields that can change on a live cluster, and the others.
pub fn split_asked(settings: &Settings) -> Result<(Json, Json)> {
    let (mut changeable, mut fixed) = (json!({}), asked(settings)?);
    // With another prefix, the API would find an empty cluster.
    let prefix = take(&mut fixed, ETCD_PREFIX);
    for pointer in CHANGEABLE {
        let is_empty = |value: &Json| value.as_object().is_some_and(Fields::is_empty);
        if let Some(value) = take(&mut fixed, pointer).filter(|value| !is_empty(value)) {
            put(&mut changeable, pointer, value);
        }
    }
    if let Some(prefix) = prefix {
        put(&mut fixed, ETCD_PREFIX, prefix);
    }
    Ok((changeable, fixed))
}

/// What stays when it leaves the settings: an external etcd has no default endpoints to go back to.
pub fn kept(cluster: &connect::Cluster) -> Json {
    json!({ "etcd": { "external": cluster.config["etcd"]["external"] } })
}

/// Gives a configuration these changeable fields, and takes away those that have left the settings.
pub fn update(mut config: Json, cluster: &connect::Cluster, fields: &Json) -> Json {
    documents::withdraw(&mut config, &cluster.earlier_fields, fields, &kept(cluster));
    merge(&mut config, fields);
    config
}

pub fn updated(cluster: &connect::Cluster, fields: &Json) -> Json {
    update(cluster.config.clone(), cluster, fields)
}

/// kubeadm checks a component's document only beside one of its own.
pub fn minimal(settings: &Settings) -> Result<Json> {
    let version = format!("v{}", settings.version);
    Ok(json!({ "apiVersion": api_version(settings)?, "kind": KIND, "kubernetesVersion": version }))
}

/// Keeps kubeadm's ConfigMap in step with the manifests, for later joins and upgrades.
pub fn upload(settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    let (fields, _) = split_asked(settings)?;
    if documents::is_equivalent(&fields, &cluster.earlier_fields) && cluster.has(&fields) {
        return Ok(());
    }
    let mut patch = json!({ "metadata": { "annotations": { ANNOTATION: fields.to_string() } } });
    if !cluster.has(&fields) {
        let text = documents::pretty(&for_kubeadm(&updated(&cluster, &fields)));
        put(&mut patch, "/data/ClusterConfiguration", text);
    }
    connect::config_map("kubeadm-config").merge_patch(&patch).map(drop)
}
