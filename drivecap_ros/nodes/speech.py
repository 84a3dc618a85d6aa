"""Says the caption when the situation changes."""

from __future__ import annotations

import time
from contextlib import ExitStack
from pathlib import Path

from rclpy.node import Node

import drivecap_ros.msg as msg
from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.types import Caption
from drivecap_ros.nodes.conversion import caption_from
from drivecap_ros.nodes.graph import NAMESPACE, NEWEST
from drivecap_ros.nodes.parameters import declare
from drivecap_ros.nodes.worker import Worker
from drivecap_ros.outputs.announcer import Announcer, adds_to
from drivecap_ros.outputs.speech import ENGINES, Voice, soundtrack
from drivecap_ros.outputs.timeline import text_of


class SpeechNode(Node):
    """Captions that come during a sentence are dropped. What is still true comes again in the next one."""

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("speech", namespace=NAMESPACE)
        engine = declare(self, "engine", "espeak-ng", "What makes the sound.", choices=ENGINES)
        voice = declare(self, "voice", "", "An espeak-ng voice's name, or a Piper voice's .onnx file.")
        program = declare(self, "program", "", "The engine's executable, if it is not on the PATH.")
        wav = declare(self, "wav", "", "A .wav file to write instead of speaking. It appears at the end.")
        self._voice = stack.enter_context(Voice(engine, voice, program, aloud=not wav))
        sample = self._voice.synthesise("ready")  # a bad voice is reported now, not at the first caption
        self._track = stack.enter_context(soundtrack(Path(wav).expanduser(), sample)) if wav else None
        self._announcer = Announcer()
        self._newest: Caption | None = None
        self._start = self._quiet_from = 0.0
        self._worker = stack.enter_context(Worker(self, self._consider))
        stack.callback(self._voice.hush)
        self.create_subscription(msg.DrivingCaption, "caption", self._on_caption, NEWEST)
        self.get_logger().info(f"speaking with {engine}" + (f" into {wav}" if wav else ""))

    def _on_caption(self, message: msg.DrivingCaption) -> None:
        now = time.monotonic()
        self._start = self._start or now
        self._newest = caption_from(message)
        self._worker.submit((now, self._newest))

    def _consider(self, job: tuple[float, Caption]) -> None:
        arrival, caption = job
        if arrival < self._quiet_from or not self._announcer.is_news(caption, arrival):
            return
        try:
            self._say(caption)
        except DrivecapError as error:
            self._quiet_from = time.monotonic() + 1
            if not self._voice.hushed:
                self.get_logger().error(f"cannot speak: {error}", throttle_duration_sec=5)

    def _say(self, caption: Caption) -> None:
        text = text_of(caption)
        clip = self._voice.synthesise(text)
        if self._newest is not None and adds_to(self._newest, caption):
            return  # overtaken while the engine worked
        if self._track is None:
            self._voice.play(clip)
            self._quiet_from = time.monotonic()
        else:
            self._quiet_from = self._start + self._track.add(time.monotonic() - self._start, clip)
        self._announcer.said(caption, self._quiet_from)
        self.get_logger().info(f"said: {text}")
