# Only reviewed code gets here. Limit the `production` environment, which holds the secrets, to this branch.
name: apply
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: production
jobs:
  apply:
    runs-on: ubuntu-latest
    environment: production
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/garboard
        with:
          url: ${{ vars.GARBOARD_URL }}
          sha256: ${{ vars.GARBOARD_SHA256 }}
      - working-directory: modules/site
        run: |
          rustup target add wasm32-wasip2
          cargo build --locked --release --target wasm32-wasip2
      - env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
        run: |
          eval "$(ssh-agent)"
          printenv SSH_KEY | ssh-add -
          garboard apply --junit apply.xml
          garboard record -o recording
      # A person reads the new recording, and commits it.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: applied
          path: |
            apply.xml
            recording
