//! All that depends on the minor version of Kubernetes. To support a new minor, add its row to [`ALL`].
//!
//! The pause image is not here, since each node's kubeadm names its own.

use std::ops::RangeInclusive;

use crate::version::Version;

#[derive(Debug)]
pub struct Release {
    pub minor: u32,
    /// The oldest containerd that a node of this minor is given.
    pub containerd: Version,
    /// The major and minor version of the etcd that kubeadm runs.
    pub etcd: (u32, u32),
    /// The versions of kubeadm's config that it reads, the newest last.
    pub config_apis: &'static [&'static str],
    /// Feature gates of kubeadm that this minor is the first to lock or remove.
    pub retired_gates: &'static [&'static str],
    /// Whether its kubelet runs on cgroup v1.
    pub takes_cgroup_v1: bool,
    /// The version of Cilium for a first install.
    pub cilium: &'static str,
    /// The minors of Cilium that go with it. The range is open where Cilium's newest release is in it.
    pub cilium_minors: RangeInclusive<u32>,
}

pub const V1BETA3: &str = "kubeadm.k8s.io/v1beta3";
pub const V1BETA4: &str = "kubeadm.k8s.io/v1beta4";
/// The gate that sends a control plane's kubelet to its own API server.
pub const KUBELET_LOCAL_MODE: &str = "ControlPlaneKubeletLocalMode";

const ANY_LATER: u32 = u32::MAX;

/// Kubernetes has ended the minors before 1.35. They stay, since old clusters catch up through them.
#[rustfmt::skip]
pub static ALL: [Release; 11] = [
    //  minor, containerd, etcd, config APIs, gates that it retires, cgroup v1, Cilium and its minors
    row(28, (1, 6, 0),  (3, 5), &[V1BETA3],          &[], true, "1.16.19", 14..=16),
    row(29, (1, 6, 0),  (3, 5), &[V1BETA3],          &[], true, "1.17.18", 15..=17),
    row(30, (1, 6, 0),  (3, 5), &[V1BETA3],          &[], true, "1.18.12", 16..=18),
    row(31, (1, 6, 0),  (3, 5), &[V1BETA3, V1BETA4], &["UpgradeAddonsBeforeControlPlane"], true, "1.18.12", 17..=19),
    row(32, (1, 6, 0),  (3, 5), &[V1BETA3, V1BETA4], &["EtcdLearnerMode"], true, "1.18.12", 17..=19),
    row(33, (1, 6, 0),  (3, 5), &[V1BETA3, V1BETA4], &[], true, "1.19.6", 18..=ANY_LATER),
    row(34, (1, 6, 0),  (3, 6), &[V1BETA3, V1BETA4], &["WaitForAllControlPlaneComponents"], true, "1.19.6", 19..=ANY_LATER),
    row(35, (1, 7, 28), (3, 6), &[V1BETA3, V1BETA4], &[KUBELET_LOCAL_MODE], false, "1.20.1", 19..=ANY_LATER),
    row(36, (2, 2, 0),  (3, 6), &[V1BETA3, V1BETA4], &["NodeLocalCRISocket"], false, "1.20.1", 20..=ANY_LATER),
    row(37, (2, 2, 0),  (3, 7), &[V1BETA4],          &["PublicKeysECDSA"], false, "1.20.1", 20..=ANY_LATER),
    row(38, (2, 2, 0),  (3, 7), &[V1BETA4],          &[], false, "1.20.1", 20..=ANY_LATER),
];

#[expect(clippy::too_many_arguments, reason = "they are the table's columns")]
const fn row(
    minor: u32,
    (major, containerd_minor, patch): (u32, u32, u32),
    etcd: (u32, u32),
    config_apis: &'static [&'static str],
    retired_gates: &'static [&'static str],
    takes_cgroup_v1: bool,
    cilium: &'static str,
    cilium_minors: RangeInclusive<u32>,
) -> Release {
    let containerd = Version { major, minor: containerd_minor, patch };
    Release { minor, containerd, etcd, config_apis, retired_gates, takes_cgroup_v1, cilium, cilium_minors }
}

impl Release {
    /// Whether admin.conf gets its rights only during init, and super-admin.conf has them from the start.
    pub fn has_super_admin(&self) -> bool {
        self.minor >= 29
    }

    /// Whether a join has the phase `wait-control-plane`.
    pub fn join_waits_for_control_plane(&self) -> bool {
        self.minor >= 30
    }

    /// Whether kubeadm talks to the runtime through crictl.
    pub fn needs_crictl(&self) -> bool {
        self.minor < 31
    }

    /// Whether an upgrade has phases for the add-ons, which can be skipped.
    pub fn upgrade_has_addon_phases(&self) -> bool {
        self.minor >= 32
    }

    /// Whether [`KUBELET_LOCAL_MODE`] is on unless it is turned off.
    pub fn has_kubelet_local_mode(&self) -> bool {
        self.minor >= 33
    }

    /// Whether kubeadm's preflight, also that of an upgrade, fails on containerd 1.
    pub fn refuses_containerd_1(&self) -> bool {
        self.minor >= 38
    }
}

pub fn oldest() -> &'static Release {
    let [oldest, ..] = &ALL;
    oldest
}

pub fn newest() -> &'static Release {
    let [.., newest] = &ALL;
    newest
}

/// The row of this version's minor. A minor outside the table gets the nearest row.
pub fn of(kubernetes: Version) -> &'static Release {
    ALL.iter().find(|release| release.minor >= kubernetes.minor).unwrap_or(newest())
}

/// The newest Cilium in the table that goes with this version.
pub fn newest_cilium(kubernetes: Version) -> &'static str {
    let release = of(kubernetes);
    let fits =
        |cilium: &&str| Version::parse(cilium).is_some_and(|it| release.cilium_minors.contains(&it.minor));
    ALL.iter().rev().map(|row| row.cilium).find(fits).unwrap_or(release.cilium)
}

/// Whether this version's kubeadm refuses the gate, or refuses to turn it off.
pub fn has_retired(kubernetes: Version, gate: &str) -> bool {
    ALL.iter().any(|release| release.minor <= kubernetes.minor && release.retired_gates.contains(&gate))
}

/// The API versions and kinds that this version's minor drops, and whose stored objects it can't convert.
pub fn dropped_kinds(kubernetes: Version) -> &'static [(&'static str, &'static str)] {
    match kubernetes.minor {
        29 => &[("networking.k8s.io/v1alpha1", "ClusterCIDR")],
        32 => &[("resource.k8s.io/v1alpha3", "PodSchedulingContext")],
        36 => &[("scheduling.k8s.io/v1alpha1", "Workload")],
        37 => &[("scheduling.k8s.io/v1alpha2", "Workload"), ("scheduling.k8s.io/v1alpha2", "PodGroup")],
        _ => &[],
    }
}

/// The oldest etcd from which its makers support a rolling upgrade to this major and minor version.
pub fn etcd_before(next: (u32, u32)) -> Option<Version> {
    match next {
        (3, 6) => Some(Version { major: 3, minor: 5, patch: 32 }),
        (3, 7) => Some(Version { major: 3, minor: 6, patch: 11 }),
        _ => None,
    }
}

/// Whether etcd of this major and minor version no longer has the flag, and so wouldn't start with it.
pub fn etcd_has_dropped(etcd: (u32, u32), flag: &str) -> bool {
    let is_for_v2 = flag.starts_with("proxy") || ["enable-v2", "experimental-enable-v2v3"].contains(&flag);
    etcd >= (3, 6) && is_for_v2 || etcd >= (3, 7) && flag.starts_with("experimental-")
}
