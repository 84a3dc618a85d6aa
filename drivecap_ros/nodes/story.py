"""A service that tells the story of the last seconds."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

import drivecap_ros.msg as msg
from drivecap_ros.nodes.conversion import caption_from
from drivecap_ros.nodes.graph import NAMESPACE
from drivecap_ros.nodes.parameters import declare
from drivecap_ros.outputs.story import paragraphs
from drivecap_ros.srv import TellStory
from drivecap_ros.story.history import History
from drivecap_ros.story.teller import Storyteller


class StoryNode(Node):
    """Stories are told in a thread, so that in `pipeline` the camera is still read meanwhile."""

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("story", namespace=NAMESPACE)
        seconds = declare(self, "history", 600.0, "Seconds of captions to keep.", between=(1, 3600))
        model = declare(self, "story_model", "", "A story model's path, or empty for the shipped one.")
        self._teller = Storyteller(Path(model).expanduser() if model else None)
        self._history = History(seconds)
        self._newest = msg.DrivingCaption()
        self._thread = stack.enter_context(ThreadPoolExecutor(1))
        self._wake = self.create_guard_condition(lambda: None)
        self.create_subscription(msg.DrivingCaption, "caption", self._on_caption, QoSProfile(depth=100))
        self.create_service(TellStory, "story", self._tell, callback_group=MutuallyExclusiveCallbackGroup())

    def _on_caption(self, message: msg.DrivingCaption) -> None:
        self._newest = message
        self._history.add(caption_from(message), message.source)

    async def _tell(self, request: TellStory.Request, response: TellStory.Response) -> TellStory.Response:
        if not request.seconds >= 0:
            response.message = f"seconds must be 0 or more, not {request.seconds:g}"
            return response
        response.header, response.t = self._newest.header, self._newest.t
        captions = self._history.last(request.seconds or self._history.seconds)
        job, done = self._thread.submit(self._teller.tell, captions), Future(executor=self.executor)
        job.add_done_callback(lambda _: (done.set_result(True), self._wake.trigger()))
        await done
        story = job.result()
        response.success, response.text = bool(story), paragraphs(story)
        response.sentences = [msg.StorySentence(**sentence._asdict()) for sentence in story]
        if not story:
            response.message = "the captions name no action" if captions else "no caption has come yet"
        return response
