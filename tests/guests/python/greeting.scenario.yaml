name: it greets only where the greeting is missing
use: greeter.wasm
with: { greeting: hi }
nodes:
  n1: {}
  n2: { files: { greeting.txt: "hi from n2\n" } }
commands:
  - { run: cat -- greeting.txt, prints: greeting.txt }
expect:
  changes: { n1: create greeting.txt }
  files:
    all: { greeting.txt: "hi from {node}\n" }
  # It counts after it writes, so an interruption between the two loses a count.
  varies: the stored value own/greeter/writes/*
