//! An example workflow: etcd and kube-apiserver as plain processes.
