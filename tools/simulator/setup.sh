#!/bin/sh
# Creates .venv-sim. The pins need Python 3.11 exactly, so the simulator has an environment of its own.
set -eu
cd "$(dirname "$0")/../.."
"${PYTHON:-python3.11}" -m venv .venv-sim
.venv-sim/bin/pip install --quiet --no-deps -r tools/simulator/requirements.txt
