# Applies the module to this machine: `garboard plan`, then `garboard apply`.
name: "my-module"
nodes:
  here: { local: true }
workflows:
  - use: . # built again whenever its source has changed
    with: { greeting: hello }
    allow: { exec: [here] } # it can do nothing else
