# Nobody has the private halves of these keys.
admins:
  - name: alice
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILwlax5mt38xXBSMrECx6WrBTIZinLqP6YH4VQFV5gGW alice@example.com
  - name: bob
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIN3GpPEpNllwQ7Wb8THLZsyJGmorITsAJ5EG/lQLpy71 bob@example.com
sshd_options:
  PermitRootLogin: "no"
  PasswordAuthentication: "no"
kernel_settings:
  kernel.kptr_restrict: 2
  net.ipv4.conf.all.accept_redirects: 0
  net.ipv4.conf.all.log_martians: 1
