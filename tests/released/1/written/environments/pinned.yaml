name: pinned
state: local
workflows:
  - use: oci://registry.example.com/platform/site:1.2.0
    sha256: abababababababababababababababababababababababababababababababab
