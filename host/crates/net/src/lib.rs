//! Kubernetes and HTTP clients that can dial through a node.
//!
//! This is transport only: permissions, plans, redirects and redaction belong to the gate. An error is
//! `unreachable` when the request is known not to have been sent, and `unknown` when it may have been.
//! Messages name a host and a port, and never hold a URL's path, a header's value or a body.

mod answer;
mod cluster;
mod dial;
mod failure;
pub mod http;
pub mod proxy;
mod tls;

pub use cluster::{Cluster, Kubeconfig, Loan, OnSecret, Source};
