# Copy to .github/workflows/. The job fails while a release branch needs attention, and its summary says what.
name: Release branches

on:
  schedule:
    - cron: "43 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read
  pull-requests: read

jobs:
  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      # Name the repository that you take relbranch from, and a tag or commit of it.
      - uses: OWNER/relbranch@main
        with:
          command: audit
          branches: release-*
