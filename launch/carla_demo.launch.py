"""A car on autopilot in CARLA, captioned. The CARLA server must be running."""

from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from drivecap_ros.nodes.transport import use_our_transport

SHARE = Path(get_package_share_directory("drivecap_ros"))
CAR = "ego_vehicle"
ARGUMENTS = {
    "host": ("localhost", "The CARLA server."),
    "port": ("2000", "Its port."),
    "timeout": ("30", "Seconds to wait for it."),
    "town": ("Town01", "The map to load."),
    "objects_file": (str(SHARE / "config" / "carla_objects.json"), f"What to spawn. Keep the id {CAR}."),
    "bridge": ("true", "false if the bridge and the car are already there."),
    "autopilot": ("true", "false to drive the car yourself."),
    "params_file": (str(SHARE / "config" / "carla.yaml"), "Parameters for all of our nodes."),
    "rviz": ("true", "false to do without RViz."),
}


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    nodes = include(SHARE / "launch" / "drivecap.launch.py")
    # A fault between two starts would leave the first running, so these are checked first and started last.
    others = []
    check = OpaqueFunction(function=lambda context: others.extend([*bridge(context), *autopilot(context)]))
    return LaunchDescription([*arguments, check, nodes, OpaqueFunction(function=lambda _: others)])


def autopilot(context):
    given = context.launch_configurations
    if not IfCondition(given["autopilot"]).evaluate(context):
        return []
    parameters = [Path(given["params_file"]).expanduser()]
    return [Node(package="drivecap_ros", executable="autopilot", parameters=parameters, output="screen")]


def bridge(context):
    """`host`, `port`, `timeout` and `town` are the bridge's own arguments, and reach it by their names."""
    if not IfCondition(context.launch_configurations["bridge"]).evaluate(context):
        return []
    try:
        bridge_file, spawner_file = (
            Path(get_package_share_directory(package), f"{package}.launch.py")
            for package in ("carla_ros_bridge", "carla_spawn_objects")
        )
    except PackageNotFoundError:
        raise RuntimeError(
            "carla-ros-bridge is not sourced. For CARLA 0.9.15 on Humble, build "
            "https://github.com/ttgamage/carla-ros-bridge with colcon and source its install/setup.sh "
            "(docs/carla.md has the steps). If it runs elsewhere, add bridge:=false."
        ) from None
    use_our_transport()  # the bridge publishes the frames, so its shared memory is the one that counts
    objects = Path(context.launch_configurations["objects_file"]).expanduser()
    return [
        include(bridge_file, ego_vehicle_role_name=CAR),  # forks differ in their default
        include(spawner_file, objects_definition_file=str(objects)),
    ]


def include(path, **arguments):
    return IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(path)), launch_arguments=arguments.items()
    )
