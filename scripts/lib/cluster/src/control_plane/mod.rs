//! What control planes have beside Kubernetes itself: a virtual IP, credentials, backups and a status.

pub mod backups;
pub mod detour;
pub mod kubeconfig;
pub mod overview;
pub mod rbac;
pub mod vip;
