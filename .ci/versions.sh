#!/usr/bin/env bash
# The suite again at both ends of what is supported: the newest git, and the oldest Python and dependencies.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ ! -x .tools/versions/bin/python3.10 ]; then
    micromamba create -y -q -p "$PWD/.tools/versions" --override-channels -c conda-forge git python=3.10
fi
mkdir -p .tools/newest-git
ln -sf "$PWD/.tools/versions/bin/git" .tools/newest-git/git
.tools/newest-git/git version
PATH="$PWD/.tools/newest-git:$PATH" .venv/bin/pytest -q -n auto

.tools/versions/bin/python3.10 -m venv --clear .tools/oldest
sed -n '/^dependencies = /,/^]/s/^ *"\([A-Za-z]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >.tools/oldest/pins.txt
.tools/oldest/bin/pip install -q -r .tools/oldest/pins.txt -e '.[test]'
.tools/oldest/bin/pytest -q -n auto
