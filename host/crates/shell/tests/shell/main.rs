//! The node shell against real shells, tools, sshd and sudo.

mod changes;
mod commands;
mod files;
mod interruptions;
mod kills;
mod logins;
mod machine;
mod released;
mod sudo_rs;
mod writes;
