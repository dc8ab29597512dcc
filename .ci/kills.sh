#!/usr/bin/env bash
# SIGKILL and Ctrl-C at each step of the commands that write.
set -euo pipefail
cd "$(dirname "$0")/.."

.venv/bin/pytest -q -n auto -m kills
