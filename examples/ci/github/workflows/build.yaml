# Compiling runs the pull request's own code, so this workflow has no secret and can write nothing.
name: build
on:
  pull_request:
    branches: [main]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - working-directory: modules/site
        run: |
          rustup target add wasm32-wasip2
          cargo build --locked --release --target wasm32-wasip2
      - uses: actions/upload-artifact@v4
        with:
          name: module
          path: modules/site/target/wasm32-wasip2/release/site.wasm
          if-no-files-found: error
