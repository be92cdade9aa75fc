name: the failure names each URL that stays unhealthy
use: module.wasm
with:
  within: 10s
  checks:
    - { url: "https://shop.example.com/", contains: Welcome }
    - { url: "https://shop.example.com/cart" }
    - { url: "https://api.example.com/healthz" }
nodes: { n1: {} }
http:
  - { url: "https://shop.example.com/", body: Down for maintenance }
  - { url: "https://shop.example.com/cart", status: 503 }
  - { url: "https://api.example.com/healthz", error: unreachable }
expect:
  failure:
    code: timeout
    saying: 'lacks "Welcome"; https://shop.example.com/cart gave status 503, not 200; https://api.example.com/healthz:'
