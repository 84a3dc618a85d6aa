"""Our nodes on a live camera. The other two launch files include this one."""

import time
from pathlib import Path

from ament_index_python import PackageNotFoundError, get_package_prefix, get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(get_package_share_directory("drivecap_ros"), "config")
ARGUMENTS = {
    "params_file": (str(CONFIG / "drivecap.yaml"), "Parameters for all nodes. An argument overrides it."),
    "image_topic": ("", "The forward camera: Image or CompressedImage."),
    "odom_topic": ("", "The car's motion: Odometry, a twist or a speed. Commas separate several."),
    "model": ("", "A shipped model's name, or a checkpoint's path."),
    "backend": ("", "What runs the model: auto, openvino, torch or tensorrt."),
    "caption_rate": ("", "Captions a second."),
    "use_sim_time": ("", "true to take the time from /clock."),
    "dbc": ("", "A DBC file: motion then comes from raw CAN frames."),
    "can_topic": ("", "With dbc: the raw frames."),
    "speed_signal": ("", "With dbc: the signal that holds the speed."),
    "yaw_rate_signal": ("", "With dbc: the signal that holds the yaw rate."),
    "rviz": ("false", "true to open RViz."),
    "speech": ("false", "true to speak, or a .wav file to write instead."),
    "record": ("false", "A bag folder to create, or true for one named after the time."),
}


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])


def nodes(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch_ros would only warn
        raise RuntimeError(f"params_file: there is no file {params_file}")
    clock = {"use_sim_time": is_true(given, "use_sim_time")} if given["use_sim_time"] else {}

    def parameters(overrides):
        return [str(params_file), *([overrides | clock] if overrides or clock else [])]

    def node(executable, *names, respawn=True, **values):
        """A node with those of the arguments in `names`, and of `values`, that are not empty."""
        values = {**{name: given[name] for name in names}, **values}
        return Node(
            package="drivecap_ros",
            executable=executable,
            namespace="drivecap",
            name=executable,
            parameters=parameters({key: typed(value) for key, value in values.items() if value != ""}),
            output="screen",
            respawn=respawn,
            respawn_delay=1.0,
            on_exit=lambda event, context: after_exit(executable, respawn, event, context),
        )

    odom = given["odom_topic"]
    actions = []
    if given["dbc"]:
        actions.append(node("can_decoder", "dbc", "can_topic", "speed_signal", "yaw_rate_signal"))
        odom = f"odom,{odom}" if odom not in ("", "odom") else "odom"
    rate = float(given["caption_rate"]) if given["caption_rate"] else ""
    actions += [
        node("window", "image_topic", odom_topic=odom, rate=rate),
        node("inference", "model", "backend"),
        node("overlay", "image_topic", respawn=False),
        node("markers"),
        node("story"),
    ]
    # A second process would replace or refuse the first one's file, so these do not respawn.
    if (speech := given["speech"]).lower() not in ("", "false"):
        actions.append(node("speech", respawn=False, wav="" if speech.lower() == "true" else speech))
    if (bag := given["record"]).lower() not in ("", "false"):
        bag = time.strftime("drivecap_%Y_%m_%d-%H_%M_%S") if bag.lower() == "true" else bag
        actions.append(node("recorder", "image_topic", respawn=False, odom_topic=odom, record=bag))
    if is_true(given, "rviz"):
        actions.append(rviz(parameters({})))
    return actions


def rviz(parameters):
    try:
        get_package_prefix("rviz2")
    except PackageNotFoundError:
        raise RuntimeError(
            "RViz is not installed: apt install ros-$ROS_DISTRO-rviz2, or rviz:=false"
        ) from None
    arguments = ["-d", str(CONFIG / "drivecap.rviz")]
    return Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=parameters)


def after_exit(executable, respawn, event, context):
    """A node that was killed comes back. One that gave up has said why, and would only do so again."""
    if context.is_shutdown or (respawn and event.returncode < 0):
        return None
    if event.returncode:
        raise RuntimeError(f"the {executable} node failed; its last message above says why")
    return Shutdown(reason=f"the {executable} node ended")


def typed(value):
    """Text stays text, even a folder called 2027."""
    return ParameterValue([TextSubstitution(text=value)], value_type=str) if isinstance(value, str) else value


def is_true(given, name):
    if given[name].lower() not in ("true", "false"):
        raise RuntimeError(f"{name} must be true or false, not {given[name]!r}")
    return given[name].lower() == "true"
