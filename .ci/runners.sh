#!/usr/bin/env bash
# The log parsers against real googletest, doctest and ctest.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(g++ cmake libgtest-dev doctest-dev)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -y -qq "${packages[@]}"
fi
.venv/bin/pytest -q -m runners
