//! Kubernetes and HTTP clients that can dial through a node.
