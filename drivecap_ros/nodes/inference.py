"""Windows in, captions and predicted control out."""

from __future__ import annotations

import time
from contextlib import ExitStack
from pathlib import Path

from rclpy.node import Node

import drivecap_ros.msg as msg
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.nodes.conversion import LiveWindow, caption_message, spec_message, window_from
from drivecap_ros.nodes.graph import LATCHED, NAMESPACE, NEWEST, RESULTS
from drivecap_ros.nodes.parameters import declare
from drivecap_ros.nodes.worker import Worker
from drivecap_ros.outputs.timeline import text_of
from drivecap_ros.perception.scene import DEFAULT_DETECTOR
from drivecap_ros.runtime.runtime import BACKENDS, PRECISIONS


class InferenceNode(Node):
    """Captions the newest window. With `subscribe=False`, windows come through `submit` alone."""

    def __init__(self, stack: ExitStack, subscribe: bool = True) -> None:
        super().__init__("inference", namespace=NAMESPACE)
        model = declare(self, "model", "grounded", "A shipped model's name, or a checkpoint's path.")
        backend = declare(self, "backend", "auto", "What runs the model.", choices=BACKENDS)
        precision = declare(self, "precision", "auto", "The lowest precision to use.", choices=PRECISIONS)
        detector = declare(self, "detector", DEFAULT_DETECTOR, "A Hugging Face detector's name or folder.")
        seconds = declare(self, "window_seconds", 0.0, "How far back an adapt model looks; 0 is its default.")
        self._model_name = Path(model).name
        self._text = ""

        self.get_logger().info(f"loading {model}")
        self._captioner = Captioner(
            model, backend=backend, precision=precision, detector=detector, window_seconds=seconds or None
        )
        self._captions = self.create_publisher(msg.DrivingCaption, "caption", RESULTS)
        self._controls = self.create_publisher(msg.PredictedControl, "control", RESULTS)
        self._worker = stack.enter_context(Worker(self, self._caption))
        if subscribe:
            self.create_subscription(msg.Window, "window", self._on_window, NEWEST)
        self.create_publisher(msg.WindowSpec, "window_spec", LATCHED).publish(
            spec_message(self._captioner.spec)
        )
        self.get_logger().info(f"ready on {self._captioner.runtime}")

    def submit(self, live: LiveWindow) -> None:
        if live.spec == self._captioner.spec:
            self._worker.submit(live)
        else:
            self._refuse(f"it was made for {live.spec}, and this model needs {self._captioner.spec}")

    def _on_window(self, message: msg.Window) -> None:
        try:
            self.submit(window_from(message))
        except DrivecapError as error:
            self._refuse(str(error))

    def _refuse(self, cause: str) -> None:
        self.get_logger().warning(f"dropped a window: {cause}", throttle_duration_sec=2)

    def _caption(self, live: LiveWindow) -> None:
        start = time.perf_counter_ns()
        caption = self._captioner.caption(live.window)
        message = caption_message(caption, live, self._model_name, time.perf_counter_ns() - start)
        self._captions.publish(message)
        if caption.control is not None:
            self._controls.publish(message.control)
        if (text := text_of(caption)) != self._text:
            self._text = text
            self.get_logger().info(text)
