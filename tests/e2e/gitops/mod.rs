//! `builtin:gitops` with the real git, sops, age, flux and API server. Gitea stands for Forgejo and Vault for
//! OpenBao, which were forked from them. Flux's controllers and the kubelet are fakes.

mod adoption;
mod cluster;
mod controllers;
mod forgejo;
mod openbao;
mod repositories;
mod site;
