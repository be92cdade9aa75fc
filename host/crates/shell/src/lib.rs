//! Commands and files on a node, through one long-lived shell.
