//! The clients against a real API server, the real kubectl and helm, and small servers that misbehave.

mod cluster;
mod http;
mod kubeconfig;
mod loan;
mod pod;
mod proxy;
mod support;
mod tls;
