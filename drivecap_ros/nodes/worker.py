"""Slow work beside the executor, always on the newest item."""

from __future__ import annotations

from collections.abc import Callable
from threading import Condition, Thread
from typing import Generic, TypeVar

from rclpy.node import Node

Item = TypeVar("Item")

_CLOSING_SECONDS = 5.0  # long enough for a frame; a first compilation is not waited for


class Worker(Generic[Item]):
    """Runs `work` in a thread, in a `with` block. At most one item waits, so results never fall behind.

    An exception in `work` is raised again in the node's executor.
    """

    def __init__(self, node: Node, work: Callable[[Item], None]) -> None:
        self._work = work
        self._changed = Condition()
        self._waiting: Item | None = None
        self._open = True
        self._failure: Exception | None = None
        self._alarm = node.create_guard_condition(self._raise)
        self._thread = Thread(target=self._run, daemon=True)
        self.skipped = 0

    def __enter__(self) -> Worker[Item]:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._open = False
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)

    def submit(self, item: Item) -> None:
        with self._changed:
            self.skipped += self._waiting is not None
            self._waiting = item
            self._changed.notify()

    def _run(self) -> None:
        try:
            while (item := self._take()) is not None:
                self._work(item)
        except Exception as error:
            self._failure = error
            self._alarm.trigger()

    def _take(self) -> Item | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting is not None or not self._open)
            item, self._waiting = self._waiting, None
            return item if self._open else None

    def _raise(self) -> None:
        if self._failure is not None:
            raise self._failure
