//! The Cilium that a cluster has, and the changes to it that would cut its pods off.

use garboard_sdk::{
    helm::Revision,
    json::{items, text},
};

use crate::prelude::*;

/// Helm's description of a revision that repeats an earlier one, whose number follows.
const ROLLBACK: &str = "Rollback to ";

/// Its latest revision that Helm finished, or else somebody else's attempt at a first one. `history` lists all.
pub fn installed(history: Command, namespace: &str) -> Result<Option<Revision>> {
    let revisions = Revision::list(history)?;
    // An install that Helm gave up waiting for often runs all the same.
    let Some(mut found) = revisions.iter().max_by_key(|it| (is_finished(it), it.revision)).cloned() else {
        return Ok(None);
    };
    // Newest first, so that a rollback to a rollback is followed too.
    for earlier in revisions.iter().rev() {
        if found.description == format!("{ROLLBACK}{}", earlier.revision) {
            found.description.clone_from(&earlier.description);
        }
    }
    Ok((is_finished(&found) || !is_begun(namespace)?).then_some(found))
}

pub fn is_finished(revision: &Revision) -> bool {
    matches!(revision.status.as_str(), "deployed" | "superseded")
}

/// The SDK keeps this key from the start of an install or upgrade of ours until its success.
pub fn is_begun(namespace: &str) -> Result<bool> {
    Ok(state::durable().get(&format!("helm/{namespace}/cilium"))?.is_some())
}

/// Cilium is only tested from one minor to the next. `setting` is the one that names its version.
pub fn refuse_leap(from: Version, to: Version, setting: &str) -> Result<()> {
    ensure!(
        to >= from,
        Code::Invalid,
        "Cilium is at {from}, and is never taken back to {to}; set `{setting}` to {from}, or go back \
         by `helm rollback` first"
    );
    ensure!(
        to.major == from.major && to.minor <= from.minor + 1,
        Code::Invalid,
        "Cilium is at {from}, and can't go straight to {to}; apply with a `{setting}` of {}.{} first",
        from.major,
        from.minor + 1
    );
    Ok(())
}

/// Connections to Services break when Cilium takes them from kube-proxy, and nothing serves them if it gives
/// them up alone. `stated` are those of `values` that the operator wrote.
pub fn refuse_other_proxy(config: &Json, values: &Json, stated: &Json) -> Result<()> {
    const VALUE: &str = "kubeProxyReplacement";
    let is_on = |value: &Json| *value == true || matches!(text(value), "true" | "strict");
    let kube_proxy = kubectl::objects("apps/v1", "DaemonSet").namespace("kube-system").name("kube-proxy");
    match (config.get("kube-proxy-replacement").map(is_on), is_on(&values[VALUE])) {
        (Some(false), true) => ensure!(
            is_on(&stated[VALUE]),
            "Cilium leaves Services to kube-proxy, and would take them from it, which breaks their connections. \
             Set `cni.cilium.replaces_kube_proxy: false`; or, to switch on purpose, `{VALUE}: true` in \
             `cni.cilium.values`"
        ),
        (Some(true), false) => ensure!(
            kube_proxy.get()?.is_some(),
            "Cilium serves the Services and would stop, though the cluster has no kube-proxy. Set \
             `cni.cilium.replaces_kube_proxy: true`, with no `{VALUE}` among the values; or install kube-proxy first"
        ),
        _ => {}
    }
    Ok(())
}

/// `config` is the data of the ConfigMap cilium-config, and `values` are all that the chart is to get. Running
/// pods keep addresses from the old source, which Cilium then neither routes nor counts as taken.
pub fn refuse_other_addresses(config: &Json, values: &Json) -> Result<()> {
    let ipam = &values["ipam"];
    let (Some(live), mode) = (config["ipam"].as_str(), ipam["mode"].as_str().unwrap_or("cluster-pool"))
    else {
        return Ok(());
    };
    ensure!(
        live == mode,
        "Cilium's IPAM mode is {live}, and a change to {mode} would cut running pods off; set `ipam.mode: {live}` \
         in `cni.cilium.values`"
    );
    for (family, default) in
        [(4, "10.0.0.0/8"), (6, "fd00::/104")].into_iter().filter(|_| mode == "cluster-pool")
    {
        let key = format!("clusterPoolIPv{family}PodCIDRList");
        let wanted: Vec<_> = match &ipam["operator"][&key] {
            Json::Null => vec![default],
            Json::String(one) => one.split_whitespace().collect(),
            list => items(list).iter().map(text).collect(),
        };
        let pools = text(&config[format!("cluster-pool-ipv{family}-cidr")]).split_whitespace();
        if let Some(lost) = pools.into_iter().find(|pool| !wanted.contains(pool)) {
            bail!(
                "Cilium's pods have addresses from {lost}; list it under `ipam.operator.{key}` in `cni.cilium.values`"
            );
        }
    }
    Ok(())
}
