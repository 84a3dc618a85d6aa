# NOT YET RUN: it has only been checked with actionlint.
name: ROS 2

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.distro }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    env:
      DISTRO: ${{ matrix.distro }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Make room for torch
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: rosdep install and colcon build
        run: docker build --build-arg "ROS_DISTRO=$DISTRO" --tag drivecap .

      # The suite includes the launch tests, which would skip without `ros2 launch`.
      - name: colcon test
        run: >-
          docker run --rm --shm-size 1g drivecap bash -ec '
          ros2 launch drivecap_ros carla_demo.launch.py --show-args;
          colcon test --event-handlers console_direct+ --return-code-on-test-failure;
          colcon test-result --verbose'
