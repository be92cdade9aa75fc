name: it names a chain whose second certificate has expired
use: module.wasm
nodes:
  cp-1:
    files:
      /etc/kubernetes/pki/etcd/peer.crt: |
        -----BEGIN CERTIFICATE-----
        MIHUMIGHAhQa1a4vU3XSE7lx/NHb2DbjTCyuyDAFBgMrZXAwDDEKMAgGA1UEAwwB
        YTAgFw0yNjEyMjUxOTAxMzdaGA8yMzAwMTAxMDE5MDEzN1owDDEKMAgGA1UEAwwB
        YTAqMAUGAytlcAMhAPQQHUe2QOStECBafiMAWxkqzqZ8L4+q0ZzJVacIo85YMAUG
        AytlcANBAGOPNxKHll5TjDCOQNtwaTXuhQCbe3nUUeCMK3MynBH6IIRolU0rB3Nv
        K9+ztu5uPapfH0L2EB6+gX4IEBUC0A4=
        -----END CERTIFICATE-----
        -----BEGIN CERTIFICATE-----
        MIHSMIGFAhQVfbJiUjxIFKEejXIjHVbOqOWBqDAFBgMrZXAwDDEKMAgGA1UEAwwB
        YjAeFw0yNjEyMjUxOTAxMzdaFw0yNjEyMjQxOTAxMzdaMAwxCjAIBgNVBAMMAWIw
        KjAFBgMrZXADIQD0EB1HtkDkrRAgWn4jAFsZKs6mfC+PqtGcyVWnCKPOWDAFBgMr
        ZXADQQA9wiQwH/LX8AkDMa4LZJfvBFQ5zZwcHHBIX/R569yO3+X9i8ezniqXPRae
        sewe3/LD09mTOjb4SN2mr63SmVAK
        -----END CERTIFICATE-----
expect:
  failure: { code: failed, node: cp-1, saying: "renew /etc/kubernetes/pki/etcd/peer.crt (valid until 2026-12-24)" }
