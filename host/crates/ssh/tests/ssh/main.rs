//! Links against real sshd, ssh-agent and ssh-keygen.

mod channels;
mod drops;
mod host_keys;
mod logins;
mod policies;
mod rig;
mod routes;
mod servers;
mod sign_in;
mod system;
mod users;
mod wrong_machine;
