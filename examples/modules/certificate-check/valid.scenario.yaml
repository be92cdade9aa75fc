name: it passes certificates with time left, and a node that has none
use: module.wasm
nodes:
  wk-1: {}
  cp-1:
    files:
      /etc/kubernetes/pki/ca.key: not a certificate
      /etc/kubernetes/pki/ca.crt: |
        -----BEGIN CERTIFICATE-----
        MIHUMIGHAhQa1a4vU3XSE7lx/NHb2DbjTCyuyDAFBgMrZXAwDDEKMAgGA1UEAwwB
        YTAgFw0yNjEyMjUxOTAxMzdaGA8yMzAwMTAxMDE5MDEzN1owDDEKMAgGA1UEAwwB
        YTAqMAUGAytlcAMhAPQQHUe2QOStECBafiMAWxkqzqZ8L4+q0ZzJVacIo85YMAUG
        AytlcANBAGOPNxKHll5TjDCOQNtwaTXuhQCbe3nUUeCMK3MynBH6IIRolU0rB3Nv
        K9+ztu5uPapfH0L2EB6+gX4IEBUC0A4=
        -----END CERTIFICATE-----
expect:
  changes: {}
