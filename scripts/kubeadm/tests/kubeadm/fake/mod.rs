//! What the commands on a node answer. All state is in the fake world.
pub mod day_two;
pub mod kubeadm;
pub mod machine;
pub mod network;
pub mod printed;
