"""Virtual machines, and the tests of builtin:kubeadm that run on them."""
