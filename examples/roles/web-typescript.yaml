name: web-typescript
inventory: hosts.ini
workflows:
  - use: ./web-typescript
    nodes: web
    allow: requested
