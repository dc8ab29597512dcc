#!/usr/bin/env bash
# The example workflows and action.yml, run by nektos act against the fake GitHub.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x .tools/act/bin/act ]; then
    micromamba create -q -y -p "$PWD/.tools/act" -c conda-forge act=0.2.87
fi
packages=(curl iproute2 jq)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq "${packages[@]}"
fi
WHEELS=$(mktemp -d)
trap 'rm -rf "$WHEELS"' EXIT
.venv/bin/pip wheel -q -w "$WHEELS" hatchling .

# With no container, act isolates nothing. So it runs where the only network is loopback.
export WHEELS PATH="$PWD/.tools/act/bin:$PATH"
unshare --map-root-user --net sh -c 'ip link set lo up && exec .venv/bin/pytest -q tests/gates/under_act.py'
