#!/usr/bin/env bash
# The contract of the forges, and the whole of a release, against a real Gitea on loopback.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x .tools/gitea/bin/gitea ]; then
    micromamba create -y -q -p "$PWD/.tools/gitea" --override-channels -c conda-forge gitea=1.25.5 git-lfs
fi
REQUIRE_GITEA=1 .venv/bin/pytest -q tests/forge tests/gates/test_other_forges.py -k gitea
