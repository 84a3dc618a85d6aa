"""Plays the demo drive through the ROS 2 nodes, prints its captions and writes the overlay video."""

import signal
import sys
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.outputs.timeline import text_of, timeline_line

ROOT = Path(__file__).resolve().parents[1]
BAG = ROOT / "demo" / "drive"
VIDEO = ROOT / "out" / "demo.mp4"
RATE = 5.0
LAST_CAPTION_SECONDS = 1.0


class Timeline(list[Caption]):
    """Keeps every caption, and prints those that change the text."""

    def add(self, caption: Caption) -> None:
        if not self or text_of(self[-1]) != text_of(caption):
            print(timeline_line(caption))
        self.append(caption)


def through_nodes(timeline: Timeline) -> None:
    from drivecap_ros.msg import DrivingCaption, WindowSpec
    from sensor_msgs.msg import CompressedImage

    from drivecap_ros.nodes.conversion import caption_from
    from drivecap_ros.nodes.graph import LATCHED, NAMESPACE
    from drivecap_ros.nodes.processes import companion, isolate, running, stop
    from drivecap_ros.nodes.run import start_ros

    isolate()
    with ExitStack() as stack:
        start_ros(stack, [])
        listener, executor = companion(stack, "demo", NAMESPACE)
        listener.create_subscription(DrivingCaption, "caption", lambda m: timeline.add(caption_from(m)), 10)
        specs = []  # one comes when the model is ready
        listener.create_subscription(WindowSpec, "window_spec", specs.append, LATCHED)

        def start(executable, **parameters):
            return stack.enter_context(running(executable, "--log-level", "warn", **parameters))

        def spin_until(done) -> None:
            while not done():
                if any(node.poll() is not None for node in nodes):
                    raise DrivecapError("a node stopped")
                executor.spin_once(timeout_sec=0.1)

        nodes = [start("overlay", video=str(VIDEO)), start("window", rate=RATE), start("inference")]
        player = start("player", bag=str(BAG), subscribers=3)  # the window node, the overlay and we
        spin_until(lambda: specs or player.poll() is not None)
        # Only now is the inference node sure to have found us, so that no caption goes unheard.
        listener.create_subscription(CompressedImage, "image", lambda _: None, 1, raw=True)
        print(f"Playing {BAG.relative_to(ROOT)} through the window, inference and overlay nodes.\n")
        spin_until(lambda: player.poll() is not None)
        end = time.monotonic() + LAST_CAPTION_SECONDS
        spin_until(lambda: time.monotonic() > end)
        if any([player.returncode, *map(stop, nodes)]):
            raise DrivecapError("a node failed")
        if not timeline:
            raise DrivecapError("no caption came")


def without_ros(timeline: Timeline) -> None:
    from drivecap_ros.api import caption_recording
    from drivecap_ros.captioning.captioner import Captioner
    from drivecap_ros.outputs.atomic import staged
    from drivecap_ros.outputs.files import write_overlay
    from drivecap_ros.outputs.spans import spans_of
    from drivecap_ros.sources.recording import open_recording

    captioner = Captioner()
    print(f"ROS 2 is not available here, so {BAG.relative_to(ROOT)} is captioned without it.\n")
    with open_recording(BAG) as recording, staged(VIDEO) as video:
        for caption in caption_recording(recording, captioner, RATE):
            timeline.add(caption)
        write_overlay(video, recording, spans_of(timeline, RATE, recording.duration), lambda t: None)


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    VIDEO.parent.mkdir(exist_ok=True)
    timeline = Timeline()
    print("Loading the model. The first run downloads and compiles it, which takes a few minutes.")
    try:
        (through_nodes if find_spec("rclpy") and find_spec("drivecap_ros.msg") else without_ros)(timeline)
    except KeyboardInterrupt:
        sys.exit(130)
    except DrivecapError as error:
        sys.exit(f"The demo failed: {error}")
    print(f"\n{len(timeline)} captions; changes are shown. Overlay video: {VIDEO.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
