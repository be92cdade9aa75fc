name: terraform
inventory: { command: [cat, outputs.json], after: machines/create, timeout: 5m }
nodes: { here: { local: true } }
workflows:
  - { use: builtin:steps, id: machines, with: { steps: [{ name: create, nodes: here, run: ./create }] } }
