#!/usr/bin/env bash
# The page that `audit --html` writes, in headless Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! command -v chromium >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq chromium
fi
.venv/bin/pytest -q -m browser
