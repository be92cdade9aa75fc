//! What the bundled workflows share, whichever program makes the cluster.
