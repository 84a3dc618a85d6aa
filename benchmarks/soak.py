"""The live graph under faults: 1280x720 bgra8 at 30 Hz for 20 minutes, as separate processes.

    . install/setup.sh && .venv/bin/python benchmarks/soak.py

The demo drive loops. Every 15 s an input fails in one of several ways. The inference node is killed and
started again three times, the recorder once, and at the end every node gets a Ctrl-C. The exit status is 1
if a limit was missed. The recorder takes a JPEG copy of the camera, since raw frames would need 130 GB.
The nodes' log is kept in out/soak.log.
"""

import argparse
import math
import os
import time
from array import array
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from drivecap_ros.msg import DrivingCaption
from live import CAMERA_HZ, HEIGHT, WIDTH, load_drive
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from tabulate import tabulate

from drivecap_ros.nodes.conversion import time_message
from drivecap_ros.nodes.processes import companion, isolate, running, stop
from drivecap_ros.nodes.run import start_ros
from drivecap_ros.sources.bag import Bag

LAP_SECONDS, SLOT_SECONDS, FAULT_SECONDS = 32, 15, 6
LOG = Path(__file__).resolve().parents[1] / "out" / "soak.log"
KILLED = "inference killed"
# Each fault, with the diagnostic entry that must explain it and what that must say.
FAULTS = {
    "overlay is watched": None,
    "camera stops": ("camera", "has stopped"),
    "odometry stops": ("motion", "video alone"),
    "corrupt frames": ("camera", "no usable frame"),
    "zero stamps": ("camera", "no stamps"),
    "19 of 20 frames lost": ("camera", "frames a second"),
    "camera restarts": ("camera", "no publisher"),
    "odometry on another clock": ("motion", "from the camera"),
}
REASONS = {**FAULTS, KILLED: ("inference", "died")}
LIMITS = {"recovery": 3.0, "restart": 10.0, "reason": 5.0, "growth": 0.05, "unrecorded": 3.0}


@dataclass
class Fault:
    name: str
    start: float
    end: float = math.inf
    explained: float = math.inf
    recovered: float = math.inf


def resident_mb(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


class Soak:
    def __init__(self, stack, folder):
        self.stack, self.folder = stack, folder
        self.drive = load_drive(LAP_SECONDS)
        self.node, self.executor = companion(stack, "soak", "soak")
        node = self.node
        self.reliable = False
        self.camera = node.create_publisher(Image, "image", qos_profile_sensor_data)
        self.jpeg = node.create_publisher(CompressedImage, "jpeg", 10)
        self.odom = node.create_publisher(Odometry, "odom", 10)
        node.create_subscription(DrivingCaption, "caption", self.on_caption, 10)
        node.create_subscription(DiagnosticArray, "/diagnostics", self.on_diagnostics, 10)
        self.viewer = self.fault = None
        self.open_faults, self.faults, self.problems = [], [], []
        self.frames = self.captions = 0
        self.unrecorded = math.inf
        self.processes, self.memory, self.jpegs = {}, defaultdict(list), {}
        LOG.parent.mkdir(exist_ok=True)
        LOG.unlink(missing_ok=True)
        self.log = stack.enter_context(LOG.open("a"))
        for executable in ("window", "inference", "overlay"):
            self.start(executable)
        self.start_recorder("killed")

    def start(self, executable, **parameters):
        self.processes[executable] = self.stack.enter_context(
            running(executable, "-r", "__ns:=/soak", output=self.log, **parameters)
        )

    def start_recorder(self, name):
        self.start("recorder", record=str(self.folder / name), image_topic="jpeg")

    def kill(self, executable):
        process = self.processes.pop(executable)
        process.kill()
        process.wait()

    def on_caption(self, caption):
        self.captions += 1
        sent = float(caption.header.frame_id)  # stamps loop, so frames carry their time of sending here
        for fault in list(self.open_faults):
            if sent >= fault.end and not ("odometry" in fault.name and math.isnan(caption.speed)):
                fault.recovered = time.monotonic()
                self.open_faults.remove(fault)

    def on_diagnostics(self, diagnostics):
        if self.fault and (reason := REASONS[self.fault.name]):
            part, words = reason
            if any(s.name == f"soak/window: {part}" and words in s.message for s in diagnostics.status):
                self.fault.explained = min(self.fault.explained, time.monotonic())

    def begin(self, name):
        self.fault = Fault(name, time.monotonic())
        if name == KILLED:
            self.kill("inference")
        elif name == "camera restarts":
            self.node.destroy_publisher(self.camera)
        elif name == "overlay is watched":
            self.viewer = self.node.create_subscription(Image, "overlay", lambda _: None, 1, raw=True)

    def end(self):
        fault, self.fault = self.fault, None
        fault.end = time.monotonic()
        self.follow(fault)
        if fault.name == KILLED:
            self.start("inference")
        elif fault.name == "camera restarts":
            self.reliable = not self.reliable
            self.camera = self.node.create_publisher(
                Image, "image", 5 if self.reliable else qos_profile_sensor_data
            )
        elif fault.name == "overlay is watched":
            self.node.destroy_subscription(self.viewer)

    def follow(self, fault):
        self.faults.append(fault)
        self.open_faults.append(fault)

    def publish(self, t):
        self.frames += 1
        fault = self.fault and self.fault.name
        image, odometry = self.drive(t)
        if id(image) not in self.jpegs:
            pixels = np.frombuffer(image.data, np.uint8).reshape(HEIGHT, WIDTH, 4)
            self.jpegs[id(image)] = array("B", cv2.imencode(".jpg", pixels[::4, ::4, :3])[1].tobytes())
        stamp = round((1000 + t) * 1e9)
        odometry.header.stamp = time_message(stamp + 10**12 * (fault == "odometry on another clock"))
        if fault != "odometry stops":
            self.odom.publish(odometry)
        image.header.stamp, image.header.frame_id = time_message(stamp), repr(time.monotonic())
        self.jpeg.publish(CompressedImage(header=image.header, format="jpeg", data=self.jpegs[id(image)]))
        if fault == "zero stamps":
            image.header.stamp = time_message(0)
        elif fault == "corrupt frames":
            width, encoding = [(WIDTH, "bgra8"), (0, "bgra8"), (16, "nonsense")][self.frames % 3]
            image = Image(
                header=image.header, width=width, height=16, encoding=encoding, data=image.data[:999]
            )
        lost = fault == "19 of 20 frames lost" and self.frames % 20
        if not lost and fault not in ("camera stops", "camera restarts"):
            self.camera.publish(image)

    def kill_recorder(self):
        killed_ns = time.time_ns()
        self.kill("recorder")
        self.start_recorder("closed")
        return killed_ns

    def run(self, seconds):
        while not self.camera.get_subscription_count():
            self.check_alive()
            self.executor.spin_once(timeout_sec=0.1)
        slots = int(seconds // SLOT_SECONDS)
        plan = [list(FAULTS)[index % len(FAULTS)] for index in range(slots - 4)]
        for index in (slots // 20, slots // 10, slots - 3):  # so that one inference node lives long
            plan.insert(index, KILLED)
        start = time.monotonic()
        slot = lap = sampled = 0
        while (t := time.monotonic() - start) < seconds:
            if plan and t >= (slot + 1) * SLOT_SECONDS - 5:
                slot += 1
                self.begin(plan.pop(0))
                if not plan:
                    killed_ns = self.kill_recorder()
            if self.fault and time.monotonic() > self.fault.start + FAULT_SECONDS:
                self.end()
            if t // LAP_SECONDS > lap:
                lap += 1
                if not self.fault and not self.open_faults:
                    self.follow(Fault("loop", time.monotonic(), time.monotonic()))
            if t > sampled:
                sampled += 1
                self.check_alive()
                for name, process in self.processes.items():
                    self.memory[name, process.pid].append(resident_mb(process))
            self.publish(t % LAP_SECONDS)
            due = start + (math.floor(t * CAMERA_HZ) + 1) / CAMERA_HZ
            self.executor.spin_once(timeout_sec=0)
            while (left := due - time.monotonic()) > 0:
                self.executor.spin_once(timeout_sec=left)
        self.statuses = {name: stop(process) for name, process in self.processes.items()}
        self.unrecorded = (killed_ns - last_message_ns(self.folder / "killed")) * 1e-9
        last_message_ns(self.folder / "closed")

    def check_alive(self):
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise SystemExit(f"{name} crashed; see {LOG}")

    def check(self, limit, value, what):
        if not value <= LIMITS[limit]:
            self.problems.append(f"{what}: {limit} is {value:.2f}, over {LIMITS[limit]}")
        return value

    def report(self, seconds):
        print(f"{self.frames / seconds:.1f} frames and {self.captions / seconds:.1f} captions a second\n")
        rows = []
        for name in dict.fromkeys(fault.name for fault in self.faults):
            faults = [fault for fault in self.faults if fault.name == name]
            waits = [fault.recovered - fault.end for fault in faults]
            slowest = self.check("restart" if name == KILLED else "recovery", max(waits), name)
            reason = None
            if REASONS.get(name):
                reason = self.check("reason", max(fault.explained - fault.start for fault in faults), name)
            rows.append((name, len(faults), reason, np.median(waits), slowest))
        headers = "Fault", "Times", "Slowest reason, s", "Captions again, median s", "Slowest, s"
        print(tabulate(rows, headers, "github", floatfmt=".2f"), end="\n\n")

        rows = []
        for (name, _), samples in self.memory.items():
            if len(samples) > seconds / 2:
                tenth = int(seconds // 10)  # the first is for warming up
                before, after = np.median(samples[tenth : 2 * tenth]), np.median(samples[-tenth:])
                growth = self.check("growth", after / before - 1, name)
                rows.append((name, len(samples) / 60, before, after, 100 * growth, self.statuses[name]))
        headers = "Node", "Minutes", "Resident MB, warm", "At the end", "Growth, %", "Status on Ctrl-C"
        print(tabulate(rows, headers, "github", floatfmt=".1f"), end="\n\n")

        self.check("unrecorded", self.unrecorded, "recorder")
        print(f"The killed recorder's bag ends {self.unrecorded:.1f} s before the kill.")
        if any(self.statuses.values()) or "Traceback" in LOG.read_text():
            self.problems.append("the nodes did not all end cleanly")


def last_message_ns(path):
    with Bag(path) as bag:
        return max(recorded_ns for _, recorded_ns, _ in bag.serialised())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=int, default=20, help="how long to run, at least 2")
    seconds = 60 * max(2, parser.parse_args().minutes)
    isolate()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        start_ros(stack, [])
        soak = Soak(stack, Path(folder))
        soak.run(seconds)
        soak.report(seconds)
    raise SystemExit("\n".join(soak.problems) or None)


if __name__ == "__main__":
    main()
