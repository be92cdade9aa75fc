//! What is really there, seen without Garboard: through the nodes' disks, /proc and kubectl.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::Path, process::Command};

use anyhow::Result;
use garboard_bed::{sshd::output_of, tools};

use crate::{
    daemons,
    lab::{Lab, NODES, PROGRAMS, pid_file},
};

/// The version of each file that the workflow writes, each of its processes, and each of its objects.
pub struct Snapshot(BTreeMap<String, String>);

impl Snapshot {
    pub fn take(lab: &Lab) -> Result<Self> {
        let mut things = BTreeMap::new();
        for node in NODES {
            let folder = lab.home(node).join("control-plane");
            for folder in [folder.join("originals"), folder].into_iter().filter(|folder| folder.exists()) {
                for entry in fs::read_dir(folder)? {
                    let entry = entry?;
                    let (name, about) = (entry.path(), entry.metadata()?);
                    if about.is_file() && !name.extension().is_some_and(|kind| kind == "log" || kind == "pid")
                    {
                        let version = format!("{} {}.{}", about.ino(), about.ctime(), about.ctime_nsec());
                        things.insert(
                            format!("{node}:{}", name.strip_prefix(lab.home(node))?.display()),
                            version,
                        );
                    }
                }
            }
            for program in PROGRAMS {
                if let Some(pid) = running(&lab.home(node), program) {
                    things.insert(format!("{program} on {node}"), pid.to_string());
                }
            }
        }
        let columns = "--output=custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion";
        let objects =
            kubectl(lab, &format!("get configmap,resourcequota --namespace=demo --no-headers {columns}"))?;
        for (name, version) in objects.lines().filter_map(|line| line.split_once(' ')) {
            things.insert(format!("demo/{name}"), version.trim().into());
        }
        Ok(Self(things))
    }

    pub fn has(&self, thing: &str) -> bool {
        self.0.contains_key(thing)
    }

    /// What has come, gone or been replaced since, in order.
    pub fn changes(&self, lab: &Lab) -> Result<Vec<String>> {
        let mut now = Self::take(lab)?.0;
        let changed = self.0.iter().filter(|(thing, version)| now.remove(*thing).as_ref() != Some(version));
        let mut changes: Vec<_> = changed.map(|(thing, _)| thing.clone()).collect();
        changes.extend(now.into_keys());
        changes.sort();
        Ok(changes)
    }
}

fn running(home: &Path, program: &str) -> Option<u32> {
    daemons::pid_in(&pid_file(home, program)).filter(|pid| daemons::is_alive(*pid))
}

/// The real kubectl, with the kubeconfig that the workflow leaves on the API server's node.
pub fn kubectl(lab: &Lab, words: &str) -> Result<String> {
    let mut kubectl = Command::new(tools::find("kubectl")?);
    kubectl.env_clear().env("HOME", lab.folder());
    kubectl.env("KUBECONFIG", lab.home(NODES[0]).join("control-plane/kubeconfig"));
    output_of(kubectl.args(words.split(' ')))
}

/// One key of a ConfigMap; empty if there is none.
pub fn setting(lab: &Lab, namespace: &str, name: &str, key: &str) -> Result<String> {
    kubectl(
        lab,
        &format!("get configmap {name} -n {namespace} --ignore-not-found -o jsonpath={{.data.{key}}}"),
    )
}
