#!/usr/bin/env bash
# Builds install/ with colcon: on the sourced ROS 2 if there is one, else on ROS wheels from PyPI.
# Where neither can be had it says so and succeeds, leaving no install/setup.sh.
# Usage: tools/setup_ros.sh PYTHON
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
unset MAKEFLAGS # the build has nothing to do with the make that called us
wheels=$PWD/.venv-ros
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')

without_ros() {
  echo "Going on without ROS 2: none is sourced, and $1."
  rm -f install/setup.sh
  exit 0
}

# The wheels get an environment of their own, because a .pth file in them restarts every Python that
# loads it. A local_setup.sh lends our Python just their ROS packages, as an installed ROS would.
install_wheels() {
  [ "$(uname -sm)" = "Linux x86_64" ] || without_ros "its wheels are for x86-64 Linux only"
  for tool in cmake make cc c++; do
    command -v $tool >/dev/null || without_ros "building the messages needs $tool"
  done
  [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
    without_ros "building the messages needs Python's headers (python3-dev)"
  echo "Installing ROS 2 wheels into .venv-ros"
  "$python" -m venv --clear "$wheels"
  "$wheels/bin/pip" install -qq -r requirements-ros.lock || without_ros "its wheels could not be installed"

  local site libraries
  site=$wheels/lib/python$version/site-packages
  libraries=$(printf '%s:' "$wheels/lib" "$site"/ros_*.libs)
  mkdir "$wheels/python"
  for package in "$wheels"/share/ament_index/resource_index/packages/*; do
    [ ! -f "$site/${package##*/}/__init__.py" ] || ln -s "$site/${package##*/}" "$wheels/python/"
  done
  tee "$wheels"/local_setup.{sh,bash,zsh} >/dev/null <<EOF
export AMENT_PREFIX_PATH="$wheels\${AMENT_PREFIX_PATH:+:\$AMENT_PREFIX_PATH}"
export LD_LIBRARY_PATH="${libraries%:}\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
export PYTHONPATH="$wheels/python\${PYTHONPATH:+:\$PYTHONPATH}"
EOF
}

if [ -n "${ROS_DISTRO:-}" ]; then
  ros="ROS 2 $ROS_DISTRO"
  command -v colcon >/dev/null || {
    echo "$ros is sourced but colcon is missing: install python3-colcon-common-extensions." >&2
    exit 1
  }
else
  ros="the ROS 2 wheels"
  [ -d "$wheels/lib/python$version" ] && [ "$wheels/local_setup.sh" -nt requirements-ros.lock ] ||
    install_wheels
  export AMENT_PREFIX_PATH=$wheels CMAKE_PREFIX_PATH=$wheels PATH=$wheels/bin:$PATH VIRTUAL_ENV=$wheels
  unset COLCON_PREFIX_PATH PYTHONPATH
fi

# CMake remembers the ROS that it first saw, so another one needs a clean start.
stamp="build/drivecap_ros/built on $ros for Python $version"
if [ ! -f "$stamp" ]; then
  rm -rf build/drivecap_ros install/drivecap_ros
elif [ -f install/setup.sh ]; then
  # install/ links to the sources, so only new files (which touch their folder) and build inputs count.
  changed=$(find CMakeLists.txt package.xml msg srv tools/executable.in -newer "$stamp"
    find drivecap_ros models config launch -name __pycache__ -prune -o -type d -newer "$stamp" -print)
  [ -n "$changed" ] || exit 0
fi

echo "Building install/ on $ros"
colcon build --symlink-install --event-handlers console_start_end- desktop_notification- status- summary- \
  --cmake-args -Wno-dev "-DDRIVECAP_PYTHON=$PWD/.venv/bin/python"
find install -xtype l -delete # colcon leaves its links to sources that have gone
touch "$stamp"
