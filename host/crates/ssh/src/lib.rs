//! Byte streams to nodes, wherever OpenSSH reaches.
