sites:
  - name: shop
    domains: [shop.example.com, www.shop.example.com]
    backend_port: 8080
  - name: docs
    domains: [docs.example.com]
