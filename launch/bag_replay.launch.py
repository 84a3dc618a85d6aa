"""Plays a bag's camera and motion through our nodes, on the bag's clock."""

from pathlib import Path

from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetLaunchConfiguration,
    Shutdown,
    TimerAction,
)
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

SHARE = Path(get_package_share_directory("drivecap_ros"))
ARGUMENTS = {
    "bag": (None, "A ROS 1 or ROS 2 bag."),
    "rate": ("1.0", "Speed of playback."),
    "loop": ("false", "true to start again at the end."),
    "image_topic": ("", "The bag's camera, if it has several."),
    "odom_topic": ("", "The bag's motion, if it has several. Commas pair a speed with an IMU."),
    "record": ("false", "A bag folder to create, or true for one named after the time."),
}
LAST_CAPTION_SECONDS = 1.5


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    nodes = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(SHARE / "launch" / "drivecap.launch.py")),
        launch_arguments={"use_sim_time": "true"}.items(),
    )
    # A fault between two starts would leave the first running, so this is checked first and started last.
    player = []
    check = OpaqueFunction(function=prepare, args=[player])
    return LaunchDescription([*arguments, check, nodes, OpaqueFunction(function=lambda _: player)])


def prepare(context, player):
    given = context.launch_configurations
    records = given["record"].lower() not in ("", "false")
    more_motion = [f"odom_{n + 2}" for n in range(given["odom_topic"].count(","))]
    texts = {
        "bag": given["bag"],
        "bag_image_topic": given["image_topic"],
        "bag_motion_topic": given["odom_topic"],
        "dbc": given.get("dbc"),
        "speed_signal": given.get("speed_signal"),
        "wait_for": "window,recorder" if records else "window",
    }
    parameters = {
        **{k: ParameterValue([TextSubstitution(text=v)], value_type=str) for k, v in texts.items() if v},
        "rate": float(given["rate"]),
        "loop": IfCondition(given["loop"]).evaluate(context),
        "clock": True,
    }
    player.append(
        Node(
            package="drivecap_ros",
            executable="player",
            parameters=[parameters],
            output="screen",
            on_exit=after_playing,
        )
    )
    return [
        # From here on, these name the topics that the player publishes.
        SetLaunchConfiguration("image_topic", "image"),
        SetLaunchConfiguration("can_topic", "can"),
        SetLaunchConfiguration("odom_topic", ",".join(["odom", *more_motion])),
    ]


def after_playing(event, context):
    if context.is_shutdown:
        return None
    if event.returncode:
        raise RuntimeError("the player failed; its last message above says why")
    return TimerAction(period=LAST_CAPTION_SECONDS, actions=[Shutdown(reason="the bag has ended")])
