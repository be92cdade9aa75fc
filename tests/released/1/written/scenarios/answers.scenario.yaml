format: 1
name: each kind of answer and of expectation
use: puppet.wasm
id: site
allow: requested
limits: { cpu: 1m }
skip: [dropped]
setup: [backup]
action: apply
chosen: [wk-1, wk-2, wk-3]
skip_unreachable: true
secrets: { token: made-up text }
overrides: { wk-2: { greeting: hej } }
with:
  greeting: hello
  stages:
    - { name: earlier, action: backup, nodes: wk-1, calls: [{ write: /etc/earlier, content: x, sudo: true }] }
    - { name: dropped, calls: [{ fail: it was to be skipped }] }
    - name: node
      nodes: worker
      calls:
        - { exec: [systemctl, is-active, chrony], intent: observe, as: active }
        - { exec: [systemctl, start, chrony], if: { result: active/status } }
        - { exec: cat /etc/hostname, intent: observe, as: name }
        - { exec: [uname, -r], intent: observe, as: kernel }
        - { exec: [slow], intent: observe, fails: timeout }
        - { join: [{ request: /settings/greeting }, " ", { result: name/stdout }, " ", { result: kernel/stdout }], as: motd }
        - { write: /etc/motd, content: { result: motd }, sudo: true, mode: "0640" }
    - name: cluster
      calls:
        - { program: [helm, version], intent: observe, as: helm }
        - { http: "https://app.example.com/health", as: health }
        - { pod_exec: [hostname], pod: apps/web, intent: observe, as: pod }
        - { logs: apps/web, as: logs }
        - { get: apps/v1/Deployment, namespace: apps, name: web, as: web }
        - { read: values.txt, local: true, as: values }
        - join: [{ result: helm/stdout }, { result: health/body }, { result: pod/stdout }, { result: logs }, { result: values }, { result: web/status/replicas }]
          as: seen
        - { apply: { apiVersion: v1, kind: Secret, metadata: { name: seen }, stringData: { seen: { result: seen }, token: { secret: token } } }, namespace: apps }
nodes:
  wk-1:
    address: 192.0.2.21
    cluster_address: 10.0.0.21
    groups: [worker]
    labels: { disk: ssd }
    taints: [dedicated=storage:NoSchedule]
    vars: { rack: 7 }
    user: ops
    facts: [stopped]
    files: { /etc/motd: { content: old, mode: "0600", owner: root, group: root } }
    commands: [{ starts: uname, stdout: "6.1" }]
  wk-2: { groups: [worker], facts: [running] }
  wk-3: { groups: [worker], unreachable: true }
files:
  /etc/hostname: "{node}"
  /etc/chrony: { folder: true }
  /etc/chrony.conf: { link: /etc/chrony/chrony.conf }
  /run/stale: ""
commands:
  - { run: systemctl is-active chrony, when: running, unless: stopped }
  - { run: [systemctl, is-active, "*"], status: 3, stderr: inactive }
  - run: systemctl start chrony
    nodes: [worker]
    sets: running
    clears: stopped
    writes: { /run/chrony.pid: "7" }
    removes: [/run/stale]
    creates: [{ apiVersion: v1, kind: ConfigMap, metadata: { name: "clock-{node}", namespace: apps } }]
    deletes: [{ kind: ConfigMap, namespace: apps, name: stale }]
  - { shell: cat /etc/hostname, prints: /etc/hostname }
  - { starts: uname, stdout: "6.12" }
  - { run: slow, error: timeout }
operator:
  facts: [online]
  files: { values.txt: "values " }
  commands: [{ run: helm version, when: online, stdout: "v3 " }]
http:
  - { url: "https://app.example.com/*", method: GET, status: 200, body: "healthy ", headers: { server: test } }
kubernetes:
  version: v1.34.0
  when: online
  unless: wk-3/stopped
  objects:
    - { apiVersion: v1, kind: Pod, metadata: { name: web, namespace: apps }, spec: { containers: [{ name: web }] } }
    - { apiVersion: apps/v1, kind: Deployment, metadata: { name: web, namespace: apps } }
    - { apiVersion: v1, kind: ConfigMap, metadata: { name: stale, namespace: apps } }
  statuses: [{ kind: Deployment, namespace: apps, name: web, status: { replicas: 5 }, when: online }]
  commands: [{ run: hostname, stdout: "web " }]
  logs: { apps/web: "started " }
expect:
  changes:
    wk-1: [run systemctl start chrony, update /etc/motd*]
    wk-2: [create /etc/motd*]
    cluster: [create Secret apps/seen]
  files:
    wk-1: { /etc/motd: { content: hello wk-1 6.1, mode: "0640" }, /etc/earlier: x, /run/stale: { absent: true } }
    wk-2: { /etc/motd: { contains: hej wk-2 } }
  objects:
    - { apiVersion: v1, kind: ConfigMap, metadata: { name: clock-wk-1, namespace: apps } }
    - apiVersion: v1
      kind: Secret
      metadata: { name: seen, namespace: apps }
      stringData: { seen: v3 healthy web started values 5, token: made-up text }
  absent: [{ kind: ConfigMap, namespace: apps, name: stale }]
