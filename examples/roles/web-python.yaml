name: web-python
inventory: hosts.ini
workflows:
  - use: ./web-python
    nodes: web
    allow: requested
