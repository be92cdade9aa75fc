use: builtin:steps
with: { steps: [{ name: enrol, run: ./enrol }] }
nodes: { wk-1: {} }
commands: [{ shell: ./enrol, status: 3, stderr: no token }]
expect:
  changes: { wk-1: [run sh -c ./enrol] }
  failure: { code: exited, saying: exited 3, stage: steps/enrol, node: wk-1 }
