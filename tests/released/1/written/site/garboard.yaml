# The site that the samples come from. Each run picks its stages with --only.
name: lab
nodes:
  here: { local: true, labels: { disk: ssd }, vars: { rack: 7 } }
  api-1: { ssh: false, groups: [worker] }
  api-2: { ssh: false, groups: [worker] }
  api-3: { ssh: false, groups: [worker] }
secrets: { token: { file: token.txt }, key: { file: key.txt } }
state_key: { secret: key }
workflows:
  - use: puppet.wasm
    allow: requested
    with:
      stages:
        - name: keep
          calls:
            - { state_set: text, value: "grüße\n" }
            - { state_set: bytes, value: { hex: "00ff" } }
            - { state_set: endpoint, value: "192.0.2.10:6443", store: outputs }
            - { state_set: password, value: { secret: token } }
            - { join: ["user:", { secret: token }], as: joined }
            - { state_set: joined, value: { result: joined } }
        - name: recall
          calls:
            - { state_keys: "", gives: [bytes, joined, password, text] }
            - { state_get: text, gives: "grüße\n" }
            - { state_get: bytes, gives: { hex: "00ff" } }
            - { state_get: endpoint, store: outputs, gives: "192.0.2.10:6443" }
            - { state_get: password, as: password }
            - { equal: [{ result: password }, { secret: token }], gives: true }
            - { state_get: joined, as: stored-joined }
            - { equal: [{ result: stored-joined }, { secret: token }], fails: denied }

        - { name: publish-from-node, nodes: here, calls: [{ publish: kubeconfig }] }
        - { name: publish-from-local, calls: [{ publish: kubeconfig, local: true }] }
        - { name: find-cluster, calls: [{ server_info: /livez, gives: ok }] }

        # Each kind of change, and each way in which one ends.
        - name: change
          nodes: here
          calls:
            - { write: seen/motd, content: "hello\n", mode: "0640", owes: restart }
            - { write: seen/bytes, content: { hex: "00ff" } }
            - { write: seen/token, content: { secret: token } }
            - { link: seen/link, to: motd }
            - { remove: seen, fails: failed }
            - { exec: exit 3, check: true, fails: exited }
            - { exec: [sleep, "60"], timeout: 100, fails: timeout }
        - name: request
          calls:
            - { http: "http://site.example/", method: PUT, body: x }
            - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: motd, labels: { site: lab } }, data: { text: hello } } }
            - { create: { apiVersion: v1, kind: ConfigMap, metadata: { name: NO } }, fails: invalid }
        - { name: cut-off, calls: [{ http: "http://site.example/hang-up", method: POST }] }

        # Each kind of event, and each way in which a task ends.
        - name: report
          calls:
            - { step: a step }
            - { progress: [1, 2] }
            - { print: a line }
            - { warn: a warning }
            - { table: Disks, header: [node, size], rows: [[here, 1T]] }
            - { poll: { echo: false }, timeout: 100, try: true }
        - name: end
          nodes: worker
          concurrency: 1
          keep_going: true
          retries: 1
          retry_delay: 1ms
          calls:
            - { fail: it broke, on: api-1 }
            - { fail: nobody knows, code: unknown, on: api-2 }
            - { fail: ask a person, code: waiting, on: api-3 }
        - { name: never, nodes: here, calls: [] }

        - name: linger
          nodes: here
          calls: [{ exec: "touch started; while test -e started && ! test -e go; do sleep 0.1; done" }]
        - { name: reboot, nodes: here, calls: [{ exec: ["true"], ends_connection: true }] }

        # Each kind of question that a recording answers.
        - name: look
          nodes: here
          calls:
            - { is_owed: restart, gives: true }
            - { read: seen/motd, gives: "hello\n" }
            - { read: seen/bytes, gives: { hex: "00ff" } }
            - { read: seen/absent, gives: null }
            - { read: seen, fails: failed }
            - { stat: seen/motd, gives: { kind: file, size: 6, mode: "0640" } }
            - { stat: seen/link, gives: { kind: symlink, target: motd } }
            - { stat: seen, gives: { kind: directory } }
            - { entries: seen, gives: [bytes, link, motd, token] }
            - { write: seen/token, content: { secret: token }, gives: false }
            - { write: seen/motd, content: "goodbye\n", gives: true }
            - { exec: [cat], intent: observe, stdin: in, capture: true, gives: { status: 0, stdout: in } }
            - exec: 'echo "$A" "$(cat "$B")"; echo no >&2; exit 3'
              intent: observe
              env: { A: a }
              scratch: { B: b }
              cwd: seen
              gives: { status: 3, stdout: "a b\n", stderr: "no\n" }
            - { exec: [sleep, "60"], intent: observe, timeout: 100, fails: timeout }
            - { program: [echo, mine], intent: observe, gives: { stdout: "mine\n" } }
        - name: derive
          calls:
            - { transform: { secret: token }, how: base64, as: encoded }
            - { transform: { result: encoded }, how: from-base64, as: decoded }
            - { equal: [{ result: decoded }, { secret: token }], gives: true }
            - { fill: { b: { secret: token }, a: 1 } }
            - { merge: "a: 1\n", with: { c: { secret: token }, b: 2 } }
        - name: ask
          calls:
            - { http: "http://site.example/", headers: { X-Token: { secret: token } }, gives: { status: 200, body: hello } }
            - { http: "http://site.example/", via: here, discard_body: true, gives: { status: 200, body: "" } }
            - { get: v1/ConfigMap, name: motd, gives: { data: { text: hello } } }
            - { get: v1/ConfigMap, name: absent, gives: null }
            - { list: v1/ConfigMap, namespace: default, labels: site=lab, gives: [{ metadata: { name: motd } }] }
            - { apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: motd, labels: { site: lab } }, data: { text: goodbye } }, gives: true }
            - { patch: v1/ConfigMap, name: motd, with: { data: { more: x } }, gives: true }
            - { delete: v1/ConfigMap, name: motd, gives: true }
  - use: puppet.wasm
    id: confined
    allow: { exec: [here], paths: [seen] }
    with:
      stages: [{ name: follow, nodes: here, calls: [{ read: seen/bytes, gives: { hex: "00ff" } }] }]
