disruption: { workers: 1 }
workflows:
  - use: builtin:steps
    with: { steps: [{ name: backup, run: ./backup }, { name: notify, run: ./notify }] }
nodes: { wk-1: {} }
commands: [{ shell: ./backup }, { shell: ./notify }]
expect:
  changes: { all: [run sh -c ./backup, run sh -c ./notify] }
  every_run: ["*backup", "*notify"]
  repeatable: ["*backup"]
  optional: ["*notify"]
  varies: [/etc/stamp on *]
  sweep: true
