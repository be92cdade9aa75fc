# Each target first installs what it needs and this machine lacks, and says so.
.NOTPARALLEL:
.PHONY: build setup dist docs test lint demo bench test-cluster test-node demo-cluster

# Leaves target/release/garboard.
build:
	@tools/setup build
	@tools/build

# Leaves a release archive in target/dist.
dist: build
	@tools/dist

# Writes the parts of docs/ that the program makes.
docs:
	@GARBOARD_WRITE_DOCS=1 $(MAKE) test ONLY='manual:: wrappers_are_current rust_gives_the_transcript'

setup:
	@tools/setup build demo test lint

# `make test ONLY=word` runs the tests whose names hold the word.
test:
	@tools/setup test
	@tools/test $(ONLY)

lint:
	@tools/setup lint
	@tools/lint

demo:
	@tools/setup demo
	@tools/build
	@tools/demo

# `make bench ARGS='--only files --without ansible'`; docs/benchmarks.md lists the options.
bench:
	@tools/setup bench
	@tools/build
	@tools/bench $(ARGS)

# kubeadm on virtual machines, which is slow. `make test-cluster ONLY='bring-up converged'`; see docs/cluster-bed.md.
test-cluster:
	@tools/setup cluster
	@tools/build
	@tools/cluster test $(ONLY)

# SELinux and power cuts, on one small virtual machine. `make test-node ONLY=selinux`
test-node:
	@tools/setup node
	@tools/build
	@tools/cluster test-node $(ONLY)

# Leaves a cluster of virtual machines running, until `tools/cluster stop`.
demo-cluster:
	@tools/setup cluster
	@tools/build
	@tools/cluster demo
