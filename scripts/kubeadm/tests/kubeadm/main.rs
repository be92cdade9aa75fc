//! The workflow on the test kit's fakes, and its configs before the real kubeadm.

mod bootstrap;
mod containerd;
mod fake;
mod finish;
mod preflight;
mod prepare;
mod whole;
