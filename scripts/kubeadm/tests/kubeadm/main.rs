//! The workflow on the test kit's simulated nodes, and its configs before the real kubeadm.

mod bootstrap;
mod containerd;
mod day_two;
mod fake;
mod finish;
mod preflight;
mod prepare;
mod versions;
mod whole;
