//! Taking a node's pods off it, as `kubectl drain --ignore-daemonsets` does, and putting it back in service.
//!
//! It needs the permissions `Kubectl` for every namespace, and `ClusterKinds` for `Node`.

use std::time::Duration;

use crate::{
    Code, Context, Error, Json, Look, Result, Wait, ensure, json, json::text, kubectl, mins, report, run,
    secs,
};

/// The start of an annotation's key, which the purpose ends. Its value says whose the cordon is.
const MARK: &str = "garboard/cordon-v1.";
const OURS: &str = "ours";
const THEIRS: &str = "theirs";

/// The Node with this name. `purpose`, such as `upgrade`, goes into an annotation, by which any later
/// run knows the cordon from a person's.
pub fn node(name: impl Into<String>, purpose: &str) -> Drain {
    Drain {
        name: name.into(),
        mark: mark(purpose),
        timeout: mins(10),
        deletes_local_data: false,
        deletes_unmanaged: false,
        spares_obstacles: false,
        overrides_budgets: false,
    }
}

/// The key of the annotation that a Node has from [`Drain::cordon`] until [`Drain::uncordon`].
pub fn mark(purpose: &str) -> String {
    format!("{MARK}{purpose}")
}

/// One node, and how its pods may be treated.
#[derive(Debug, Clone)]
#[must_use = "this only names a node"]
pub struct Drain {
    name: String,
    mark: String,
    timeout: Duration,
    deletes_local_data: bool,
    deletes_unmanaged: bool,
    spares_obstacles: bool,
    overrides_budgets: bool,
}

impl Drain {
    /// How long disruption budgets and the pods' ends are waited for; 10 minutes unless set.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// Whether pods with `emptyDir` volumes go too, which loses what is in them.
    pub fn delete_local_data(mut self, allowed: bool) -> Self {
        self.deletes_local_data = allowed;
        self
    }

    /// Whether pods go that no controller would make again.
    pub fn delete_unmanaged(mut self, allowed: bool) -> Self {
        self.deletes_unmanaged = allowed;
        self
    }

    /// Whether pods that would lose something stay on the node, in place of stopping the drain.
    pub fn spare_obstacles(mut self, spares: bool) -> Self {
        self.spares_obstacles = spares;
        self
    }

    /// Whether a pod that a disruption budget holds is deleted. No budget can be met once every node is cordoned.
    pub fn override_budgets(mut self, overrides: bool) -> Self {
        self.overrides_budgets = overrides;
        self
    }

    /// One line for each pod that would make [`run`](Self::run) refuse. It only looks.
    pub fn obstacles(&self) -> Result<Vec<String>> {
        Ok(self.pods_to_go()?.iter().filter_map(|pod| self.obstacle(pod)).collect())
    }

    /// Cordons the node, evicts its pods, and waits until they have gone. DaemonSets' pods and mirror
    /// pods stay. If that fails, our cordon is undone; a cordon that was there before stays.
    pub fn run(&self) -> Result<()> {
        self.refuse_obstacles(&self.pods_to_go()?)?;
        self.cordon()?;
        self.evict_all().map_err(|mut error| {
            if !matches!(error.code, Code::Unknown | Code::Stopped | Code::Withheld) {
                error.message += &match self.uncordon() {
                    Ok(true) => format!(". {} takes pods again", self.name),
                    Ok(false) => format!(". {} stays cordoned, as it was before", self.name),
                    Err(cause) => format!(". {} stays cordoned: {cause}", self.name),
                };
            }
            error
        })
    }

    /// Keeps new pods off the node, and marks it.
    pub fn cordon(&self) -> Result<()> {
        self.edit(|node| {
            let is_cordoned = node["spec"]["unschedulable"] == true;
            if is_cordoned && annotations(node).any(|(key, _)| *key == self.mark) {
                return None;
            }
            let mut patch = json!({ "spec": { "unschedulable": true } });
            // A person has uncordoned it since those were made.
            for (stale, _) in annotations(node).filter(|(key, _)| !is_cordoned && key.starts_with(MARK)) {
                patch["metadata"]["annotations"][stale] = Json::Null;
            }
            patch["metadata"]["annotations"][&self.mark] = if is_cordoned { THEIRS } else { OURS }.into();
            Some(patch)
        })
        .map(drop)
    }

    /// Removes the mark, and the cordon if it is ours and no other purpose holds the node. Returns
    /// whether the node was uncordoned.
    pub fn uncordon(&self) -> Result<bool> {
        let patch = self.edit(|node| {
            let (_, whose) = annotations(node).find(|(key, _)| **key == self.mark)?;
            let mut patch = json!({ "metadata": { "annotations": { &self.mark: null } } });
            let heir = annotations(node).find(|(key, _)| key.starts_with(MARK) && **key != self.mark);
            match heir {
                _ if whose != OURS => {}
                Some((heir, _)) => patch["metadata"]["annotations"][heir] = OURS.into(),
                None => patch["spec"] = json!({ "unschedulable": null }),
            }
            Some(patch)
        })?;
        Ok(patch.is_some_and(|patch| patch["spec"].is_object()))
    }

    /// A cordon that is made meanwhile is never taken for ours.
    fn edit(&self, patch_for: impl Fn(&Json) -> Option<Json>) -> Result<Option<Json>> {
        kubectl::objects("v1", "Node").name(&self.name).edit(patch_for)
    }

    /// The pods that [`run`](Self::run) would evict, or refuse to. It only looks.
    pub fn pods_to_go(&self) -> Result<Vec<Json>> {
        let mut going = Vec::new();
        for mut pod in pods_on(&self.name)? {
            if pod["metadata"]["annotations"].get("kubernetes.io/config.mirror").is_some() {
                continue;
            }
            if let Some(owner) =
                controller(&pod).filter(|owner| owner["kind"] == "DaemonSet" && !has_ended(&pod))
            {
                let set =
                    kubectl::objects("apps/v1", "DaemonSet").namespace(text(&pod["metadata"]["namespace"]));
                if set.name(text(&owner["name"])).get()?.is_some() {
                    continue;
                }
                pod["metadata"]["ownerReferences"] = Json::Null;
            }
            if !self.spares_obstacles || self.obstacle(&pod).is_none() {
                going.push(pod);
            }
        }
        Ok(going)
    }

    fn obstacle(&self, pod: &Json) -> Option<String> {
        let mut volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
        let why = if has_ended(pod) || is_leaving(pod) {
            return None;
        } else if !self.deletes_unmanaged && controller(pod).is_none() {
            "has no controller that would make it again"
        } else if !self.deletes_local_data && volumes.any(|volume| volume.get("emptyDir").is_some()) {
            "has local data in an emptyDir"
        } else {
            return None;
        };
        Some(format!("the pod {} on {} {why}", title(pod), self.name))
    }

    fn refuse_obstacles(&self, pods: &[Json]) -> Result<()> {
        let obstacles: Vec<_> = pods.iter().filter_map(|pod| self.obstacle(pod)).collect();
        ensure!(obstacles.is_empty(), "{}", obstacles.join("\n"));
        Ok(())
    }

    fn evict_all(&self) -> Result<()> {
        let pods = self.pods_to_go()?;
        self.refuse_obstacles(&pods)?;
        evict(&format!("the pods of {}", self.name), pods, self.timeout, self.overrides_budgets)
    }
}

/// Evicts these pods, of any nodes, side by side, and waits until they have gone. `what` names them in the wait.
/// Pods that take their places, by tolerating a cordon, are not waited for.
pub fn evict(
    what: &str,
    pods: Vec<Json>,
    timeout: impl Into<Duration>,
    overrides_budgets: bool,
) -> Result<()> {
    let mut left = pods;
    Wait::new(format!("{what} to leave"), timeout).every(secs(3)).until(|| {
        let mut refusals = Vec::new();
        for pod in left.iter().filter(|pod| !is_leaving(pod)) {
            if let Err(error) = evict_one(pod, overrides_budgets) {
                let why = refusal(error).with_context(|| format!("evict {}", title(pod)))?;
                refusals.push(format!("{} stays: {why}", title(pod)));
            }
        }
        if run::is_plan() {
            refusals.iter().for_each(|refusal| report::warn(format!("as things stand, {refusal}")));
            return Ok(Look::Done(()));
        }
        left = match still_there(&left) {
            Ok(pods) => pods,
            Err(error) if error.may_pass() => return Ok(Look::NotYet(error.message)),
            Err(error) => return Err(error),
        };
        let ending = left.iter().filter(|pod| is_leaving(pod)).map(|pod| format!("{} is ending", title(pod)));
        refusals.extend(ending);
        Ok(Look::when(left.is_empty(), refusals.join("; ")))
    })
}

fn evict_one(pod: &Json, overrides_budgets: bool) -> Result<bool> {
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    match kubectl::pod(namespace, name).evict() {
        Err(error) if overrides_budgets && error.code == Code::Busy => {
            kubectl::objects("v1", "Pod").namespace(namespace).name(name).delete()
        }
        evicted => evicted,
    }
}

fn pods_on(node: &str) -> Result<Vec<Json>> {
    kubectl::objects("v1", "Pod").fields(format!("spec.nodeName={node}")).items()
}

/// Those of `pods` that exist, as they are now.
fn still_there(pods: &[Json]) -> Result<Vec<Json>> {
    let identity = |pod: &Json| (title(pod), pod["metadata"]["uid"].to_string());
    let before: Vec<_> = pods.iter().map(identity).collect();
    let (mut nodes, mut found) = (Vec::new(), Vec::new());
    for node in pods.iter().map(|pod| text(&pod["spec"]["nodeName"])) {
        if !nodes.contains(&node) {
            nodes.push(node);
            found.extend(pods_on(node)?.into_iter().filter(|pod| before.contains(&identity(pod))));
        }
    }
    Ok(found)
}

/// Why an eviction was refused for now; the error itself if asking again can't help.
fn refusal(error: Error) -> Result<String> {
    let details = error.details.clone().unwrap_or_default();
    let causes = || details["details"]["causes"].as_array().into_iter().flatten();
    if let Some(budget) = causes().find(|cause| cause["reason"] == "DisruptionBudget") {
        return Ok(text(&budget["message"]).into());
    }
    // The server answers with status 500, although it is sure to have done nothing.
    ensure!(!error.message.contains("more than one PodDisruptionBudget"), "{error}");
    let is_passing = matches!(error.code, Code::Busy | Code::Conflict | Code::Unreachable)
        || causes().any(|cause| cause["reason"] == "NamespaceTerminating");
    if is_passing { Ok(error.message) } else { Err(error) }
}

fn annotations(node: &Json) -> impl Iterator<Item = (&String, &Json)> {
    node["metadata"]["annotations"].as_object().into_iter().flatten()
}

fn controller(pod: &Json) -> Option<&Json> {
    pod["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)
}

fn has_ended(pod: &Json) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

fn is_leaving(pod: &Json) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

fn title(pod: &Json) -> String {
    format!("{}/{}", text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}
