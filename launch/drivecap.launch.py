"""The window, inference and overlay nodes on a live camera."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

ARGUMENTS = {
    "image_topic": ("image", "The forward camera: Image or CompressedImage."),
    "odom_topic": ("odom", "The car's motion: Odometry, a twist or a speed. Optional."),
    "model": ("grounded", "A shipped model's name, or a checkpoint's folder."),
    "backend": ("auto", "What runs the model: auto, openvino or torch."),
    "rate": (5.0, "Captions a second."),
    "use_sim_time": (False, "Take the time from /clock."),
}
NODES = {
    "window": ("image_topic", "odom_topic", "rate"),
    "inference": ("model", "backend"),
    "overlay": ("image_topic",),
}


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=str(default), description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=type(default))
        for name, (default, _) in ARGUMENTS.items()
    }
    nodes = [
        Node(
            package="drivecap_ros",
            executable=executable,
            parameters=[{name: values[name] for name in (*names, "use_sim_time")}],
            output="screen",
            on_exit=Shutdown(),
        )
        for executable, names in NODES.items()
    ]
    return LaunchDescription([*arguments, *nodes])
