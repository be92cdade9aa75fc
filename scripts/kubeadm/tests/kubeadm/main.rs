//! The workflow on the test kit's fakes, and its configs before the real kubeadm.

mod bootstrap;
mod containerd;
mod fake;
mod finish;
mod later;
mod preflight;
mod prepare;
mod whole;
