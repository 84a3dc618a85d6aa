#!/usr/bin/env bash
# Creates .venv with the `drivecap` command, linked to this checkout.
# Usage: tools/setup_python.sh PYTHON
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
unset PYTHONPATH # else pip takes a sourced workspace's packages for installed

version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
if [ ! -x .venv/bin/pip ] || [ ! -d ".venv/lib/python$version" ]; then
  "$python" -m venv --clear .venv
fi
if [ .venv/installed -nt setup.py ] && [ .venv/installed -nt requirements.lock ]; then
  exit 0
fi

# The lock is for the platform that it was tested on. Elsewhere pip chooses within setup.py's bounds.
lock=requirements.lock
[ "$version $(uname -sm)" = "3.11 Linux x86_64" ] || lock=/dev/null

echo "Installing Python packages into .venv (torch is a download of several GB the first time)"
.venv/bin/pip install --progress-bar off --constraint $lock --editable '.[can,train,search,ray,dev]' 2>&1 |
  tee .venv/install.log | grep --line-buffered -E '^ERROR|Downloading .*[0-9]{3}\.[0-9] MB' ||
  [ "${PIPESTATUS[0]}" = 0 ] || {
  echo "pip failed; see .venv/install.log" >&2
  exit 1
}
touch .venv/installed
