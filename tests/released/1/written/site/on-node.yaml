extends: garboard.yaml
state: { node: here }
