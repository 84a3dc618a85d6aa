# NOT YET RUN: it was written where there is no Docker.
#   docker build --build-arg ROS_DISTRO=humble --tag drivecap .
#   docker run --rm --shm-size 512m drivecap ros2 launch drivecap_ros bag_replay.launch.py bag:=src/drivecap_ros/demo/drive
ARG ROS_DISTRO=jazzy
FROM ros:${ROS_DISTRO}-ros-base
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /ws

# Java is for the caption metrics' tests.
COPY package.xml src/drivecap_ros/
RUN apt-get update \
    && apt-get install -y --no-install-recommends alsa-utils default-jre-headless espeak-ng python3-venv \
        "ros-${ROS_DISTRO}-can-msgs" "ros-${ROS_DISTRO}-message-filters" \
    && rosdep update --rosdistro "${ROS_DISTRO}" \
    && rosdep install -y --from-paths src --ignore-src --rosdistro "${ROS_DISTRO}" \
    && rm -rf /var/lib/apt/lists/*

# These releases' message packages were compiled against NumPy 1.
COPY . src/drivecap_ros
RUN python3 -m venv /opt/drivecap \
    && /opt/drivecap/bin/pip install --no-cache-dir --upgrade pip \
    && /opt/drivecap/bin/pip install --no-cache-dir "numpy<2" --editable "./src/drivecap_ros[can,train,search,ray,dev]" \
    && ln -s /opt/drivecap/bin/drivecap /usr/local/bin/drivecap

RUN source "/opt/ros/${ROS_DISTRO}/setup.bash" \
    && colcon build --symlink-install --cmake-args -DDRIVECAP_PYTHON=/opt/drivecap/bin/python

ENTRYPOINT ["/bin/bash", "-c", "source /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "drivecap_ros", "drivecap.launch.py"]
