name: relbranch check
description: Dry-run release manifests, with a step summary and annotations. Needs no write access.

inputs:
  manifests:
    description: Manifest files or folders, one a line.
    default: manifests
  locked:
    description: Fail if a lock is missing or stale (true or false).
    default: "true"
  token:
    description: For private repositories, and for a higher rate limit. Read access is enough.
    default: ${{ github.token }}
  python-version:
    description: The Python that runs relbranch. Later steps do not see it.
    default: "3.12"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - name: Install relbranch
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps the checkout, which may be a stranger's, off Python's import path.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/relbranch"
        "$RUNNER_TEMP/relbranch/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Check the manifests
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        LOCKED: ${{ inputs.locked }}
        MANIFESTS: ${{ inputs.manifests }}
      run: |
        arguments=(--locked --)
        if [ "$LOCKED" = false ]; then arguments=(--); fi
        while read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<<"$MANIFESTS"
        "$RUNNER_TEMP/relbranch/bin/relbranch" check "${arguments[@]}" 2>&1
