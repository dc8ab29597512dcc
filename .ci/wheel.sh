#!/usr/bin/env bash
# The demo runs outside the checkout, installed from a wheel and from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT

.venv/bin/pip wheel -q --no-deps -w "$elsewhere" .
cd "$elsewhere"
for source in relbranch-*.whl "git+file://$checkout"; do
    "$checkout/.venv/bin/python" -m venv --clear venv
    venv/bin/pip install -q "$source"
    rm -rf demo
    venv/bin/relbranch demo demo >demo.log 2>&1 || { cat demo.log; exit 1; }
    echo "The demo runs from $source"
done
