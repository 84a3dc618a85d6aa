"""The window node as a process, against the ways in which real vehicles give their motion."""

import math
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import TwistStamped
from sensor_msgs.msg import Imu, NavSatFix
from std_msgs.msg import Float32

from .rig import MOTION, Rig, header, odometry, raw


def yaw_rate(window):
    offsets, heading = window.motion_offsets, window.heading
    return (heading[-1] - heading[-2]) / (offsets[-1] - offsets[-2]) if len(heading) > 1 else None


def test_odometry_on_another_clock_is_reported_and_never_used(rig):
    def drive(t):
        rig.send(odom=odometry(t + 1_700_000_000), image=raw(t))

    rig.run(drive)
    motion = rig.diagnosis(MOTION, "s from the camera", drive)
    assert (motion.level, float(motion.offset_s)) == ("WARN", pytest.approx(1_700_000_000, abs=1))
    assert "video alone" in motion.message
    assert not any(window.speed for window in rig.windows)


def test_a_twist_in_the_map_frame_is_not_a_stop(rig):
    def northwards(t):
        message = odometry(t, 0.0)
        message.twist.twist.linear.y, message.pose.pose.position.y = 8.0, 8 * t
        message.pose.pose.orientation.z = message.pose.pose.orientation.w = math.sqrt(0.5)
        rig.send(odom=message, image=raw(t))

    assert rig.run(northwards, until=lambda window: len(window.speed) > 1).speed[-1] == 8.0


def twist_stamped(t):
    message = TwistStamped(header=header(t))
    message.twist.linear.x = 6.0
    return message


def fix(t):
    return NavSatFix(header=header(t), latitude=48 + math.degrees(6 * t / 6_371_000), longitude=11.0)


@pytest.mark.parametrize("make", [twist_stamped, fix, lambda t: Float32(data=6.0)])
def test_a_speed_is_combined_with_an_imu(rig, make):
    def drive(t):
        imu = Imu(header=header(t))
        imu.angular_velocity.z = 0.3
        speed = make(t)
        if isinstance(speed, NavSatFix):
            speed.status.status = 0
        rig.send(odom=speed, imu=imu, image=raw(t))

    # The Float32 has no stamp, and the camera is not on this machine's clock.
    rig.run(drive, until=lambda window: yaw_rate(window) == pytest.approx(0.3))
    # The twist's zero has the IMU's stamp, and must not win by coming first.
    for window in (rig.run(drive) for _ in range(3)):
        assert (window.speed[-1], yaw_rate(window)) == pytest.approx((6.0, 0.3))


DBC = """VERSION ""
BO_ 256 Wheels: 2 ECU
 SG_ Speed : 0|16@1+ (0.01,0) [0|300] "km/h" ECU
BO_ 512 Chassis: 2 ECU
 SG_ Yaw : 0|16@1- (0.01,0) [-100|100] "deg/s" ECU
"""


def test_autoware_carla_and_raw_can(graph, vehicle_messages, tmp_path):
    pytest.importorskip("cantools")
    (tmp_path / "car.dbc").write_text(DBC)
    signals = {"dbc": str(tmp_path / "car.dbc"), "speed_signal": "Speed", "yaw_rate_signal": "-Chassis.Yaw"}
    graph.start("can_decoder", can_topic="can_bus", **signals)
    rig = Rig(graph, odom_topic="autoware_odom,carla_odom,odom")
    with subprocess.Popen(
        [sys.executable, Path(__file__).with_name("vehicle.py"), graph.namespace]
    ) as vehicle:
        try:
            for scene, speed, turning in ("autoware", 5, 0.25), ("carla", -2, 0), ("can", 10, -math.pi / 20):

                def drive(t, scene=scene):
                    image = raw(t)
                    image.header.frame_id = scene
                    rig.send(image=image)

                rig.t += 100
                window = rig.run(drive, until=lambda window: len(window.speed) > 1)
                assert (window.speed[-1], yaw_rate(window)) == pytest.approx((speed, turning))
            bus = rig.diagnosis("can_decoder: bus", "reading", drive)
            assert (bus.level, bus.dropped) == ("OK", "0")
        finally:
            vehicle.kill()


@pytest.mark.skipif(not find_spec("message_filters"), reason="message_filters is not installed")
def test_approximate_sync_pairs_survives_a_loop_and_explains_its_silence(graph):
    rig = Rig(graph, sync="approximate", slop=0.02)

    def together(t):
        rig.send(odom=odometry(t - 0.1, 99.0))  # no frame is near this one
        rig.send(odom=odometry(t - 0.01), image=raw(t))

    def apart(t):
        rig.send(odom=odometry(t - 0.1), image=raw(t))

    window = rig.run(together, until=lambda window: len(window.speed) > 2)
    assert (set(window.speed), window.motion_offsets[-1]) == ({7.0}, pytest.approx(-0.01))

    # This also fills the library's queue, which would then discard all of the next lap.
    for _ in range(50):
        rig.stepping(lambda t: rig.send(qos=5, odom=odometry(t)))()
        time.sleep(0.005)
    rig.t += 1
    motion = rig.diagnosis(MOTION, "no motion is stamped within slop of a frame", apart)
    assert (motion.level, "no captions" in motion.message) == ("ERROR", True)

    rig.t = 1.0
    assert rig.run(together).speed[-1] == 7.0


@pytest.mark.skipif(bool(find_spec("message_filters")), reason="message_filters is installed")
def test_approximate_sync_names_what_to_install(graph):
    process = graph.start("window", sync="approximate")
    graph.wait(lambda: process.poll() is not None)
    assert (process.returncode, "apt install ros-$ROS_DISTRO-message-filters" in graph.log) == (1, True)
