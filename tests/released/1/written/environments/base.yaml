name: base
vars: { greeting: hello, port: 22 }
ssh:
  config: ssh_config
  user: [ops, root]
  port: { var: port }
  key: keys/id_ed25519
  jump: ["ops@bastion.example.com:2222", direct]
  wait: 5m
  connect_timeout: 10
  known_hosts: known_hosts
  host_keys: accept-new
  transport: builtin
  password: { secret: login }
  passphrase: { secret: phrase }
  sudo_password: { secret: sudo }
secrets:
  login: { env: LOGIN_PASSWORD }
  phrase: { file: phrase.txt }
  sudo: { command: [pass, show, sudo] }
  key: { sops: secrets.yaml, key: state }
limits: { memory: 128MiB, cpu: 1m, output: 1MB, state: 512KiB, handles: 100 }
workflows:
  - use: builtin:steps
    with:
      steps:
        - { name: motd, file: { path: /etc/motd, content: { var: greeting }, mode: "0644" } }
        - { name: drain, group: patch, nodes: worker, run: ./drain, disruptive: true }
        - { name: uncordon, group: patch, nodes: worker, run: ./uncordon, env: { KEY: { secret: key } } }
        - { name: cni, run: ./cni }
        - { name: metrics, run: ./metrics }
      rolling: { patch: 2 }
