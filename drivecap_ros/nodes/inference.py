"""Windows in, captions and predicted control out."""

from __future__ import annotations

import math
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_msgs.msg import Empty

import drivecap_ros.msg as msg
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import LiveWindow, caption_message, spec_message, window_from
from drivecap_ros.nodes.diagnostics import Diagnostics
from drivecap_ros.nodes.graph import LATCHED, NAMESPACE, NEWEST, RESULTS
from drivecap_ros.nodes.health import Health, Level
from drivecap_ros.nodes.parameters import declare
from drivecap_ros.nodes.progress import Progress
from drivecap_ros.nodes.worker import Worker
from drivecap_ros.outputs.timeline import text_of
from drivecap_ros.perception.scene import DEFAULT_DETECTOR
from drivecap_ros.runtime.runtime import BACKENDS, PRECISIONS

_UNCONFIGURED = Health(Level.WARN, "the node is unconfigured: configure and activate it")
_INACTIVE = Health(Level.WARN, "the node is inactive: activate it")


class InferenceNode(LifecycleNode):
    """Captions the newest window while it is active. Configuring loads the model.

    With `subscribe=False`, windows come through `submit` alone.
    """

    def __init__(self, stack: ExitStack, subscribe: bool = True) -> None:
        super().__init__("inference", namespace=NAMESPACE)
        model = declare(self, "model", "grounded", "A shipped model's name, or a checkpoint's path.")
        backend = declare(self, "backend", "auto", "What runs the model.", choices=BACKENDS)
        precision = declare(self, "precision", "auto", "The lowest precision to use.", choices=PRECISIONS)
        detector = declare(self, "detector", DEFAULT_DETECTOR, "A Hugging Face detector's name or folder.")
        seconds = declare(self, "window_seconds", 0.0, "How far back an adapt model looks; 0 is its default.")
        autostart = declare(self, "autostart", True, "Configure and activate without a lifecycle manager.")
        self._load = partial(
            Captioner,
            model,
            backend=backend,
            precision=precision,
            detector=detector,
            window_seconds=seconds or None,
        )
        self._captioner: Captioner | None = None
        self._failure: Exception | None = None
        self._progress = Progress(Path(model).name, halt=_UNCONFIGURED)
        self._text = ""

        self._captions = self.create_publisher(msg.DrivingCaption, "caption", RESULTS)
        self._controls = self.create_publisher(msg.PredictedControl, "control", RESULTS)
        self._specs = self.create_publisher(msg.WindowSpec, "window_spec", LATCHED)
        self._heartbeat = self.create_publisher(Empty, "heartbeat", NEWEST)
        self._worker = stack.enter_context(Worker(self, self._caption))
        self._diagnostics = Diagnostics(self, {"model": self._health})
        if subscribe:
            self.create_subscription(msg.Window, "window", self._on_window, NEWEST)
        if autostart:
            self.trigger_configure()
            if self._failure:  # nobody is there to try again
                raise self._failure
            self.trigger_activate()

    def on_configure(self, _: object) -> TransitionCallbackReturn:
        progress = self._progress
        progress.halt = Health(Level.WARN, f"loading {progress.model}; the first time, this can take minutes")
        self.get_logger().info(f"loading {progress.model}")
        try:
            with self._diagnostics.meanwhile():
                self._captioner = self._load()
        except Exception as error:  # rclpy would swallow it without a word
            self._failure = error
            progress.halt = Health(Level.ERROR, f"the model did not load: {error}")
            return TransitionCallbackReturn.FAILURE
        progress.backend, progress.halt = str(self._captioner.runtime), _INACTIVE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: object) -> TransitionCallbackReturn:
        assert self._captioner
        self._progress.halt, self._progress.active_since = None, time.monotonic()
        self._specs.publish(spec_message(self._captioner.spec))
        self.get_logger().info(f"ready on {self._captioner.runtime}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: object) -> TransitionCallbackReturn:
        self._progress.halt = _INACTIVE
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, _: object) -> TransitionCallbackReturn:
        self._progress.halt, self._progress.backend, self._captioner = _UNCONFIGURED, "", None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, _: object) -> TransitionCallbackReturn:
        self._progress.halt, self._captioner = Health(Level.WARN, "the node was shut down"), None
        return TransitionCallbackReturn.SUCCESS

    def submit(self, live: LiveWindow) -> None:
        if self._progress.halt or self._captioner is None:
            return
        now, spec = time.monotonic(), self._captioner.spec
        if live.spec == spec:
            self._progress.windows.tick(now)
            self._worker.submit((self._captioner, live, now))
        else:
            self._progress.refused.add(now, f"it was made for {live.spec}, and this model needs {spec}")

    def _on_window(self, message: msg.Window) -> None:
        try:
            self.submit(window_from(message))
        except DrivecapError as error:
            self._progress.refused.add(time.monotonic(), str(error))

    def _caption(self, job: tuple[Captioner, LiveWindow, float]) -> None:
        captioner, live, arrived = job
        progress = self._progress
        start = progress.busy_since = time.monotonic()
        caption = captioner.caption(live.window)
        progress.busy_since, progress.model_seconds = math.inf, time.monotonic() - start
        if progress.halt:
            return
        message = caption_message(caption, live, progress.model, round(progress.model_seconds * 1e9))
        self._captions.publish(message)
        if caption.control is not None:
            self._controls.publish(message.control)
        progress.captions.tick(time.monotonic())
        progress.captioned, progress.measured = arrived, live.window.motion is not None
        if (
            text := text_of(caption) + ("" if progress.measured else " (from the video alone)")
        ) != self._text:
            self._text = text
            self.get_logger().info(text)

    def _health(self, now: float) -> Health:
        self._heartbeat.publish(Empty())
        return self._progress.health(self._worker.skipped, now)
