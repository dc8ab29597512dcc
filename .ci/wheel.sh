#!/usr/bin/env bash
# The demo and the docs' Python examples run outside the checkout, installed from a wheel and from a git URL.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
elsewhere=$(mktemp -d)
trap 'rm -rf "$elsewhere"' EXIT

examples() (
    unset XDG_CACHE_HOME XDG_STATE_HOME
    git config --global user.name "Release Engineer"
    git config --global user.email release@example.com
    . "$checkout/tests/docs/scenes/common.sh"
    make_project && enter_clone && relbranch init release-1.yaml && relbranch add release-1.yaml 11
    cd ~
    sed -n '/^```python/,/^```$/{/^```/!p}' "$checkout/docs/reference/python.md" | python -
    git -C clone rev-parse --verify picks/release-1
    python -c 'from importlib.resources import files; assert files("relbranch").joinpath("py.typed").is_file()'
) >/dev/null

.venv/bin/pip wheel -q --no-deps -w "$elsewhere" .
cd "$elsewhere"
for source in relbranch-*.whl "git+file://$checkout"; do
    "$checkout/.venv/bin/python" -m venv --clear venv
    venv/bin/pip install -q "$source"
    rm -rf demo
    venv/bin/relbranch demo demo >demo.log 2>&1 || { cat demo.log; exit 1; }
    rm -rf home && mkdir home
    HOME=$elsewhere/home PATH=$elsewhere/venv/bin:$PATH examples
    echo "The demo and the Python examples run from $source"
done
