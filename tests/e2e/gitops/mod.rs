//! `builtin:gitops` with the real git, sops, age, kubectl and API server, and stand-ins for Forgejo,
//! Flux, OpenBao and the kubelet.

mod cluster;
mod forgejo;
mod repositories;
mod site;
