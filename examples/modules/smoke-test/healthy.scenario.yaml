name: healthy URLs pass, and nothing changes
use: module.wasm
secrets: { api-token: a made-up token }
with:
  checks:
    - { url: "https://shop.example.com/", contains: Café }
    - { url: "https://shop.example.com/admin", status: 401 }
    - { url: "https://api.example.com/healthz", token: { secret: api-token } }
nodes: { n1: {} }
http:
  - { url: "https://shop.example.com/", body: Welcome to the Café }
  - { url: "https://shop.example.com/admin", status: 401 }
  - { url: "https://api.example.com/healthz" }
expect:
  changes: {}
