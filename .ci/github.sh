#!/usr/bin/env bash
# Holds the fake GitHub to the published API descriptions of github.com and Enterprise Server,
# and the workflows to actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .tools

if [ ! -e .tools/ghes-3.19.json ]; then
    if ! command -v npm >/dev/null; then
        apt-get update -q && apt-get install -q -y npm
    fi
    packed=$(cd .tools && npm pack --silent @octokit/openapi@24.0.0)
    for server in api.github.com ghes-3.19; do
        tar -xzOf ".tools/$packed" "package/generated/$server.json" >.tools/api.partial
        mv .tools/api.partial ".tools/$server.json"
    done
    rm ".tools/$packed"
fi
if [ ! -x .tools/actionlint/bin/actionlint ]; then
    micromamba create -q -y -p "$PWD/.tools/actionlint" -c conda-forge actionlint shellcheck
fi

PATH="$PWD/.tools/actionlint/bin:$PATH" .venv/bin/pytest -q -m github_spec
