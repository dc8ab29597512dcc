# Copy to .github/workflows/ in the repository that holds your manifests.
name: Release manifests

on:
  pull_request:
    paths: [manifests/**]
  # Upstream moves too: a listed change can be reverted after it was locked. This run also fills the
  # cache of the default branch, which pull requests start from.
  schedule:
    - cron: "17 5 * * 1-5"

permissions:
  contents: read
  pull-requests: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      # Name the repository that you take relbranch from, and a tag or commit of it.
      - uses: OWNER/relbranch@main
        with:
          manifests: manifests
