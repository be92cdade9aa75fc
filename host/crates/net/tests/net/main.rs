//! The clients against a real API server, the real kubectl and helm, and small servers that misbehave.

mod certificates;
mod cluster;
mod http;
mod kubeconfig;
mod loan;
mod oidc;
mod pod;
mod proxy;
mod renewal;
mod retries;
mod support;
mod tls;
