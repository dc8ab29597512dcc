# Copy to .github/workflows/. A merged pull request with the label `backport 1.2` then goes to the branch `release-1.2`.
#
# In a public repository, an administrator must first allow `pull_request_target` for this file, under Settings,
# Actions, Policies. Until then the workflow does not start. backport-on-push.yml needs no policy.
name: Backport

on:
  # This event may write, even for a pull request from a fork. The job runs none of the pull request's code.
  pull_request_target:
    types: [closed, labeled]

permissions:
  contents: write
  pull-requests: write

jobs:
  backport:
    # Adding some other label later starts no second backport.
    if: >-
      github.event.pull_request.merged && (
        startsWith(github.event.label.name, 'backport ') ||
        github.event.action == 'closed' && contains(toJSON(github.event.pull_request.labels.*.name), '"backport ')
      )
    concurrency: backport-${{ github.event.pull_request.number }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@fbc6f3992d24b796d5a048ff273f7fcc4a7b6c09 # v5.1.0
        with:
          persist-credentials: false
      # Name the repository that you take relbranch from, and a tag or commit of it.
      - uses: OWNER/relbranch@main
        with:
          command: backport
          branch: release-{label}
          # The job's own token starts no CI on the new pull requests. An app's or a person's token does.
          # token: ${{ secrets.BACKPORT_TOKEN }}
