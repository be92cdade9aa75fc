# This file, garboard.yaml and the recording come from the default branch, so a pull request can't widen
# its own `allow` or write its own plan. All that is taken from it is one .wasm file.
name: plan
on:
  workflow_run:
    workflows: [build]
    types: [completed]
permissions: {}
jobs:
  plan:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/garboard
        with:
          url: ${{ vars.GARBOARD_URL }}
          sha256: ${{ vars.GARBOARD_SHA256 }}
      - uses: actions/download-artifact@v4
        with:
          name: module
          path: ${{ runner.temp }}/proposed
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: |
          garboard plan --against recording --module "site=$RUNNER_TEMP/proposed/site.wasm" --markdown --junit plan.xml > plan.md
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.*

  # The only job that may write, and it runs nothing of the pull request's.
  comment:
    needs: plan
    if: ${{ !cancelled() && needs.plan.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: plan
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          HEAD: ${{ github.event.workflow_run.head_repository.owner.login }}:${{ github.event.workflow_run.head_branch }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
        run: |
          number=$(gh api --method GET "repos/$GH_REPO/pulls" --raw-field "head=$HEAD" --jq '.[0].number')
          printf 'For commit %s. [The log](%s) has the whole plan.\n' "$COMMIT" \
            "$GITHUB_SERVER_URL/$GH_REPO/actions/runs/$GITHUB_RUN_ID" >> plan.md
          gh pr comment "$number" --body-file plan.md
