#!/bin/sh
# Creates .venv-sim. Its pins differ from the package's, so the simulator has an environment of its own.
set -eu
cd "$(dirname "$0")/../.."
"${PYTHON:-python$(cat .python-version)}" -m venv --clear .venv-sim
# MetaDrive asks for an older Python, but none of its code is run.
.venv-sim/bin/pip install --quiet --no-deps --ignore-requires-python -r tools/simulator/requirements.txt
