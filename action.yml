name: relbranch
description: Dry-run release manifests, audit release branches, or backport a merged pull request by its labels.

inputs:
  command:
    description: One of check, audit and backport. The first two need only read access.
    default: check
  manifests:
    description: For check, the manifest files or folders, one a line.
    default: manifests
  locked:
    description: For check, whether to fail if a lock is missing or stale (true or false).
    default: "true"
  branches:
    description: For audit, patterns of the release branches, one a line. By default those of .relbranch.yaml.
    default: ""
  pull-request:
    description: For backport, the number of the merged pull request. Give it unless the event is a pull request's.
    default: ${{ github.event.pull_request.number }}
  label-prefix:
    description: For backport, the start of the labels that ask for one.
    default: "backport "
  branch:
    description: For backport, the release branch, where {label} is the rest of the label.
    default: "{label}"
  token:
    description: For check and audit it needs read access. For backport it must write contents and pull requests.
    default: ${{ github.token }}
  cache:
    description: >-
      Whether to keep relbranch's cache between runs (true, false or auto). With auto, a public repository keeps none
      if it gives another token, since strangers could read the private code that the token fetched.
    default: auto
  python-version:
    description: The Python that runs relbranch. Later steps do not see it.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install relbranch
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # On a self-hosted runner, this Python finds its own library only through the variable.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        # -I keeps the checkout, which may be a stranger's, off Python's import path.
        "$PYTHON" -I -m venv "$RUNNER_TEMP/relbranch"
        "$RUNNER_TEMP/relbranch/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        {
          echo "libraries=$LD_LIBRARY_PATH"
          echo "cache-home=${XDG_CACHE_HOME:-$HOME/.cache}"
          echo "day=$(date -u +%F)"
        } >>"$GITHUB_OUTPUT"

    - id: cache
      if: >-
        inputs.cache == 'true' ||
        (inputs.cache == 'auto' && (inputs.token == github.token || github.event.repository.private))
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: |
          ${{ steps.install.outputs.cache-home }}/relbranch/*
          !${{ steps.install.outputs.cache-home }}/relbranch/scratch
          !${{ steps.install.outputs.cache-home }}/relbranch/locks
        key: relbranch-${{ runner.os }}-${{ inputs.command }}-${{ steps.install.outputs.day }}
        restore-keys: |
          relbranch-${{ runner.os }}-${{ inputs.command }}-
          relbranch-${{ runner.os }}-

    - id: run
      name: Run relbranch
      shell: bash
      env:
        BRANCH: ${{ inputs.branch }}
        BRANCHES: ${{ inputs.branches }}
        COMMAND: ${{ inputs.command }}
        GH_TOKEN: ${{ inputs.token }}
        LABEL_PREFIX: ${{ inputs.label-prefix }}
        LD_LIBRARY_PATH: ${{ steps.install.outputs.libraries }}
        LOCKED: ${{ inputs.locked }}
        MANIFESTS: ${{ inputs.manifests }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        XDG_CACHE_HOME: ${{ steps.install.outputs.cache-home }}
      run: |
        if [ "$COMMAND" = check ]; then
          arguments=(--locked --)
          if [ "$LOCKED" = false ]; then arguments=(--); fi
          while read -r path; do
            if [ -n "$path" ]; then arguments+=("$path"); fi
          done <<<"$MANIFESTS"
        elif [ "$COMMAND" = audit ]; then
          arguments=(--markdown)
          while read -r pattern; do
            if [ -n "$pattern" ]; then arguments+=("--branches=$pattern"); fi
          done <<<"$BRANCHES"
          # The runner obeys commands in the log, where other people's commit messages are printed.
          resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
          echo "::stop-commands::$resume"
          status=0
          { "$RUNNER_TEMP/relbranch/bin/relbranch" audit "${arguments[@]}" >"$RUNNER_TEMP/audit.md"; } 2>&1 || status=$?
          cat "$RUNNER_TEMP/audit.md"
          echo "::$resume::"
          # GitHub drops a summary of more than 1 MiB.
          head -c 1000000 "$RUNNER_TEMP/audit.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
        elif [ "$COMMAND" = backport ] && [ -n "$PULL_REQUEST" ]; then
          arguments=(--publish --comment "--label-prefix=$LABEL_PREFIX" "--to=$BRANCH" -- "#$PULL_REQUEST")
          if [ -z "${GIT_COMMITTER_EMAIL:-$(git config user.email)}" ]; then
            export GIT_COMMITTER_NAME='github-actions[bot]'
            export GIT_COMMITTER_EMAIL='41898282+github-actions[bot]@users.noreply.github.com'
          fi
        else
          echo "::error title=relbranch::command must be check, audit, or backport with a pull-request"
          exit 2
        fi
        "$RUNNER_TEMP/relbranch/bin/relbranch" "$COMMAND" "${arguments[@]}" 2>&1

    # A finding fails the step above, and the next run needs the cache all the same.
    # Events that a stranger can cause, such as pull_request_target, may only read the cache.
    - if: >-
        !cancelled() && steps.cache.outcome == 'success' && steps.cache.outputs.cache-hit != 'true' &&
        contains(fromJSON('["push", "schedule", "workflow_dispatch", "pull_request"]'), github.event_name)
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: |
          ${{ steps.install.outputs.cache-home }}/relbranch/*
          !${{ steps.install.outputs.cache-home }}/relbranch/scratch
          !${{ steps.install.outputs.cache-home }}/relbranch/locks
        key: ${{ steps.cache.outputs.cache-primary-key }}
