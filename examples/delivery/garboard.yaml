# From no machines to delivery. machines.yaml makes the cluster; this file adds the rest.
name: delivery
extends: machines.yaml

secrets:
  forgejo: { env: FORGEJO_TOKEN }
  storage-key: { env: STORAGE_SECRET_KEY }
  recovery-key: { env: OPENBAO_RECOVERY_KEY }

workflows:
  - use: builtin:gitops
    # A run that waits for a pull request stops before any change to machines.
    before: { repositories: talos/machines }
    with:
      values_from: talos
      values:
        LOAD_BALANCER_RANGE: 192.0.2.128/28
        APPLICATION: shop
        IMAGE: registry.example.com/shop:1.0.0
      forgejo: { url: "https://git.example.com", owner: platform, token: { secret: forgejo } }
      repositories:
        flux: { name: fleet, template: templates/fleet, owned: [platform] }
        manifests: { name: shop-manifests, template: templates/manifests }
      flux: { path: cluster }
      age:
        recipient: age1rf54jyauhzrk8jmmwd0fz2lydd5lq4v2ykwy8m6gatfce2xd8qcss02mld # put yours here
        key: { secret: age-key }
      secrets:
        - name: storage
          namespace: shop
          data: { access-key: shop, secret-key: { secret: storage-key } }
      operational:
        shop/storage: { secret-key: { secret: storage-key } }
      openbao:
        recovery:
          recipient: age1rf54jyauhzrk8jmmwd0fz2lydd5lq4v2ykwy8m6gatfce2xd8qcss02mld # and a second one here
          key: { secret: recovery-key }
        recovery_file: openbao-recovery.sops.yaml
      # Once the Flux repository installs Tekton, a listener and a Pipeline:
      # webhook:
      #   { repository: shop, url: "https://hooks.example.com", namespace: shop, listener: el-shop, pipeline: build }
