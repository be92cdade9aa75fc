//! Links against real sshd, ssh-agent and ssh-keygen.

mod channels;
mod host_keys;
mod logins;
mod rig;
mod routes;
mod system;
