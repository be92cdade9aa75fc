# `garboard build`, then `garboard test`. The nodes are simulated.
name: it writes the greeting only where that is missing
use: module.wasm
with: { greeting: hi }
nodes:
  n1: {}
  n2: { files: { out/greeting.txt: "hi from Linux\n" } }
commands:
  - { run: uname -s, stdout: "Linux\n" }
expect:
  changes: { n1: create out/greeting.txt }
  files:
    all: { out/greeting.txt: "hi from Linux\n" }
