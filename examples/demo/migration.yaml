# A long change that must not run twice. It lasts until the file `go` appears.
name: migration
nodes: { cp-1: {}, etcd-1: {}, etcd-2: {} }
ssh: { config: ssh_config }
workflows:
  - use: builtin:steps
    with:
      steps:
        - name: migrate
          run: echo >>started; until test -e go; do sleep 0.1; done; touch migrated
          unless: test -e migrated
          timeout: 10m
        - { name: announce, file: { path: notice, content: "migrated\n" } }
