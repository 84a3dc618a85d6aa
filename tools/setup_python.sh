#!/usr/bin/env bash
# Creates .venv with the `drivecap` command, linked to this checkout.
# Usage: tools/setup_python.sh PYTHON
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
unset PYTHONPATH # else a sourced workspace's packages are taken for installed

version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
if [ ! -x .venv/bin/pip ] || [ ! -d ".venv/lib/python$version" ]; then
  "$python" -m venv --clear .venv
fi
if [ .venv/installed -nt setup.py ] && [ .venv/installed -nt requirements.lock ]; then
  exit 0
fi

# The lock is for the platform that it was tested on. Elsewhere the newest within setup.py's bounds is taken.
wanted=(--editable '.[can,train,search,ray,dev]')
[ "$version $(uname -sm)" != "$(cat .python-version) Linux x86_64" ] || wanted+=(--constraint requirements.lock)

echo "Installing Python packages into .venv (torch is a download of several GB the first time)"
{
  # uv is several times faster, but only pip knows of a mirror in the user's pip settings.
  .venv/bin/pip install uv && .venv/bin/uv pip install --python .venv --compile-bytecode "${wanted[@]}" ||
    .venv/bin/pip install "${wanted[@]}"
} >.venv/install.log 2>&1 || {
  tail -n 5 .venv/install.log >&2
  echo "The installation failed; see .venv/install.log" >&2
  exit 1
}
touch .venv/installed
