#!/usr/bin/env bash
# Pins and patch verdicts against real Bazel.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v patch >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq patch
fi
if [ ! -x .tools/bazel/bin/bazel-real ]; then
    micromamba create -y -q -p "$PWD/.tools/bazel" --override-channels -c conda-forge bazel=7.7.1
fi
.venv/bin/pytest -q -m bazel
