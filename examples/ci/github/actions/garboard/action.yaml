name: Install Garboard
description: Puts a build of garboard on PATH, once its digest is checked.
inputs:
  url:
    description: Where your build of the binary is kept
    required: true
  sha256:
    description: Its digest
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        URL: ${{ inputs.url }}
        SHA256: ${{ inputs.sha256 }}
      run: |
        folder=$(mktemp -d)
        curl --fail --silent --show-error --location --output "$folder/garboard" "$URL"
        echo "$SHA256  $folder/garboard" | sha256sum --check
        chmod +x "$folder/garboard"
        echo "$folder" >> "$GITHUB_PATH"
