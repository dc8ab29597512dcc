# Copy to .github/workflows/. A merged pull request with the label `backport 1.2` then goes to the branch `release-1.2`.
# These triggers need no Actions policy. For a label added after the merge, comment `/backport` or run this by hand.
name: Backport

on:
  push:
    branches: [main]
  issue_comment:
    types: [created]
  workflow_dispatch:
    inputs:
      pull-request:
        description: The number of the merged pull request.
        type: number
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  find:
    if: >-
      github.event_name != 'issue_comment' ||
      github.event.issue.pull_request && startsWith(github.event.comment.body, '/backport')
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      pulls: ${{ steps.find.outputs.pulls }}
    steps:
      - id: find
        name: Find the pull requests
        shell: bash
        env:
          TOKEN: ${{ github.token }}
        run: |
          event() { jq -r "$1" "$GITHUB_EVENT_PATH"; }
          api() { curl -fsS -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"; }
          case $GITHUB_EVENT_NAME in
            push)
              event '.commits[].id' | while read -r commit; do
                api "commits/$commit/pulls" |
                  jq '.[] | select(.merged_at and any(.labels[].name; ascii_downcase | startswith("backport "))).number'
              done ;;
            issue_comment)
              permission=$(api "collaborators/$(event '.comment.user.login | @uri')/permission" | jq -r .permission)
              if [ "$permission" = write ] || [ "$permission" = admin ]; then event .issue.number; fi ;;
            *) event '.inputs["pull-request"]' ;;
          esac | jq -rs '"pulls=\(unique)"' >>"$GITHUB_OUTPUT"

  backport:
    needs: find
    if: needs.find.outputs.pulls != '[]'
    strategy:
      fail-fast: false
      matrix:
        pull: ${{ fromJSON(needs.find.outputs.pulls) }}
    concurrency: backport-${{ matrix.pull }}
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
          pull-request: ${{ matrix.pull }}
          branch: release-{label}
          # The job's own token starts no CI on the new pull requests. An app's or a person's token does.
          # token: ${{ secrets.BACKPORT_TOKEN }}
