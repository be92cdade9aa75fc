# Each target first installs what it needs and this machine lacks, and says so.
.NOTPARALLEL:
.PHONY: build setup test lint demo bench

# Leaves target/release/garboard.
build:
	@tools/setup build
	@tools/build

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
