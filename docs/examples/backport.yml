# Copy to .github/workflows/. A merged pull request with the label `backport 1.2` then goes to the branch `release-1.2`.
name: Backport

on:
  # This event may write, even for a pull request from a fork. The job runs none of the pull request's code.
  pull_request_target:
    types: [closed, labeled]

permissions:
  contents: write
  pull-requests: write

concurrency:
  group: backport-${{ github.event.pull_request.number }}

jobs:
  backport:
    if: github.event.pull_request.merged && contains(join(github.event.pull_request.labels.*.name), 'backport ')
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Name the repository that you take relbranch from, and a tag or commit of it.
      - uses: OWNER/relbranch@main
        with:
          command: backport
          branch: release-{label}
          # The job's own token starts no CI on the new pull requests. An app's or a person's token does.
          # token: ${{ secrets.BACKPORT_TOKEN }}
