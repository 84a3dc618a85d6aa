"""Makes the next items on a thread while the caller works on this one."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def read_ahead(source: Iterator[Item], depth: int) -> Generator[Item, None, None]:
    """The same items, none of which may be None, with `depth` kept ready. Closing it ends the thread."""
    pool = ThreadPoolExecutor(1, "read")

    def order() -> Future[Item | None]:
        return pool.submit(lambda: next(source, None))

    try:
        coming = deque(order() for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(order())
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
