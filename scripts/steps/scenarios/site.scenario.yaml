name: a file with its restart, an enrolment, manifests and a probe
use: builtin:steps
with:
  steps:
    - name: chrony
      sudo: true
      file: { path: /etc/chrony/conf.d/site.conf, content: "server ntp.example.com\n", mode: "0644" }
      then: systemctl restart chrony
    - { name: enrol, nodes: worker, run: ./enrol, unless: test -e enrolled, env: { TOKEN: { secret: token } } }
    - { name: quota, apply: quota.yaml }
    - { name: site, probe: "https://app.example.com/healthz" }
secrets: { token: made-up-enrolment-token }
nodes:
  cp-1:
    groups: [control-plane]
    files: { /etc/chrony/conf.d/site.conf: "server old.example.com\n" }
  wk-1: { groups: [worker], user: ops }
commands:
  - { shell: systemctl restart chrony }
  - { shell: test -e enrolled, when: ./enrolled }
  - { shell: test -e enrolled, status: 1 }
  - { shell: ./enrol, writes: { enrolled: "" }, sets: serving }
http:
  - { url: "https://app.example.com/healthz", when: serving }
  - { url: "https://app.example.com/healthz", status: 503 }
expect:
  changes:
    all:
      - "* /etc/chrony/conf.d/site.conf*"
      - run sudo sh -c 'systemctl restart chrony'
    worker:
      - run TOKEN=* sh -c ./enrol
    cluster: [create Namespace team, create ResourceQuota team/small]
  files:
    all:
      /etc/chrony/conf.d/site.conf: { content: "server ntp.example.com\n", mode: "0644", owner: root }
  objects:
    - { kind: ResourceQuota, metadata: { namespace: team, name: small }, spec: { hard: { pods: "10" } } }
