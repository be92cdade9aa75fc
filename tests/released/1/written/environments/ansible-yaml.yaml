name: yaml
inventory: hosts.yml
