# A long change that must not run twice. It lasts as long as the file `hold` is there.
name: migration
nodes: { cp-1: {}, etcd-1: {}, etcd-2: {} }
ssh: { config: ssh_config }
workflows:
  - use: builtin:steps
    with:
      steps:
        - name: migrate
          run: echo >>started; while test -e hold; do sleep 0.1; done; touch migrated
          unless: test -e migrated
          timeout: 10m
        - { name: announce, file: { path: notice, content: "migrated\n" } }
