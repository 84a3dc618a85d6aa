# A sourced ROS 2 only works with the Python that it was built for, which its library folder names.
ROS_PYTHON := $(if $(ROS_DISTRO),$(firstword $(filter python3.%,$(subst /, ,$(subst :, ,$(PYTHONPATH))))))
# The newest that the ROS wheels, Ray and ONNX Runtime are built for.
TESTED_PYTHON := $(shell python$$(cat .python-version) -c 'import sys; print(sys.executable)' 2>/dev/null)
PYTHON ?= $(or $(ROS_PYTHON),$(wildcard .venv/bin/python),$(TESTED_PYTHON),python3)
# The interpreter itself, not a link in an environment that may be replaced.
BASE_PYTHON = $(shell $(PYTHON) -c 'import os, sys; print(os.path.realpath(sys.executable))')
WITH_ROS := if [ -f install/setup.sh ]; then . install/setup.sh; fi;

.PHONY: demo setup setup-python setup-ros test test-slow lint lock

demo: setup
	@$(WITH_ROS) exec .venv/bin/python tools/demo.py

setup:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.10 or newer is needed: set PYTHON" if sys.version_info < (3, 10) else 0)'
	@$(MAKE) --no-print-directory --jobs 2 setup-python setup-ros PYTHON=$(BASE_PYTHON)

setup-python:
	@tools/setup_python.sh $(PYTHON)

setup-ros:
	@tools/setup_ros.sh $(PYTHON)

# Two workers of one thread each: much of the suite waits for nodes or uses one core.
test: lint
	$(WITH_ROS) OMP_NUM_THREADS=1 exec .venv/bin/pytest -p xdist.plugin -n 2 --dist loadfile

# Full-size models, training runs and Ray: over half an hour, and 8 GB of memory.
test-slow: setup
	$(WITH_ROS) exec .venv/bin/pytest -m slow

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	env -u PYTHONPATH .venv/bin/mypy
	env -u PYTHONPATH .venv/bin/lint-imports

# Pins what is in .venv now.
lock:
	{ echo "# The versions tested on Python $$(cat .python-version) and x86-64 Linux. Written by: make lock"; \
	  env -u PYTHONPATH .venv/bin/pip list --format freeze --exclude-editable --exclude pip --exclude uv; } >requirements.lock
