"""A window node as a process, and the messages that tests feed it."""

from array import array

import drivecap_ros.msg as msg
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from drivecap_ros.drive.types import WindowSpec
from drivecap_ros.nodes.conversion import spec_message, time_message
from drivecap_ros.nodes.graph import LATCHED
from drivecap_ros.sources.messages import stamp_of

CAMERA, MOTION = "window: camera", "window: motion"


def header(t, frame_id="camera"):
    return Header(stamp=time_message(round(t * 1e9)), frame_id=frame_id)


def raw(t, width=64, height=36, encoding="bgra8", rows=(b"\0\0\xff\xff",), padding=0):
    """`rows` are the bytes of two pixels or one, for each row of the pattern."""
    across = width // 2 if encoding.startswith(("bayer", "yuv")) else width
    data = b"".join(row * across + b"\x55" * padding for row in rows) * (height // len(rows))
    image = Image(header=header(t), width=width, height=height, step=len(data) // height, encoding=encoding)
    image.data = array("B", data)
    return image


def odometry(t, speed=7.0):
    message = Odometry(header=header(t))
    message.twist.twist.linear.x = speed
    return message


class Rig:
    """A window node that has been told what a model needs."""

    def __init__(self, graph, *ros_args, **parameters):
        self.graph, self.t, self._publishers = graph, 100.0, {}
        spec = spec_message(WindowSpec((-0.2, 0.0), 320, 2.0))
        graph.node.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(spec)
        self.windows = graph.listen(msg.Window, "window")
        self.process = graph.start("window", *ros_args, **parameters)

    def offer(self, topic, message_type, qos=5):
        """The topic's only publisher. With no type, there is none."""
        if self._publishers.get(topic, (None,) * 3)[:2] != (message_type, qos):
            if topic in self._publishers:
                self.graph.node.destroy_publisher(self._publishers.pop(topic)[2])
            if message_type:
                publisher = self.graph.node.create_publisher(message_type, topic, qos)
                self._publishers[topic] = message_type, qos, publisher
        return self._publishers[topic][2] if message_type else None

    def send(self, qos=5, **messages):
        for topic, message in messages.items():
            self.offer(topic, type(message), qos).publish(message)

    def stepping(self, publish):
        def step():
            self.t += 0.2
            publish(self.t)

        return step

    def run(self, publish, until=lambda window: True):
        """Call `publish` with rising times until a new window satisfies `until`."""
        start = self.t
        self.windows.clear()
        return self.graph.wait(
            lambda: next((w for w in self.windows if start < stamp_of(w) <= self.t + 0.1 and until(w)), None),
            self.stepping(publish),
        )

    def diagnosis(self, name, words, publish):
        return self.graph.diagnosis(name, words, self.stepping(publish))

    def window_at(self, t):
        return self.graph.wait(lambda: next((w for w in self.windows if w.header == header(t)), None))
