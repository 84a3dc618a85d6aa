"""What large models have made, kept on disk."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from tqdm import tqdm

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.runtime.cache import cache_folder

_CHUNK = 64


def remembered(
    cache: str, maker: str, texts: Sequence[str], make: Callable[[list[str]], Sequence[str | bytes]]
) -> list[Any]:
    """What `make` gives for each text, or "" for an empty one. An interrupted job keeps what it had made.

    `make` gets only texts that are new to this `maker`, in chunks of similar length.
    """
    path = cache_folder() / f"{cache}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    known: dict[str, Any] = {"": ""}
    try:
        with closing(sqlite3.connect(path, timeout=60)) as table:
            table.execute("CREATE TABLE IF NOT EXISTS made (maker, text, value, PRIMARY KEY (maker, text))")
            query = "SELECT text, value FROM made WHERE maker = ? AND text = ?"
            for text in set(texts):
                known.update(table.execute(query, (maker, text)))
            new = sorted(set(texts) - set(known), key=lambda text: (len(text), text))
            for first in tqdm(range(0, len(new), _CHUNK), maker, leave=False, disable=None, delay=5):
                chunk = new[first : first + _CHUNK]
                known.update(zip(chunk, make(chunk), strict=True))
                with table:
                    rows = [(maker, text, known[text]) for text in chunk]
                    table.executemany("INSERT OR REPLACE INTO made VALUES (?, ?, ?)", rows)
    except sqlite3.Error as error:
        raise DrivecapError(f"{path}: {error}; delete it, or set XDG_CACHE_HOME to another folder") from error
    return [known[text] for text in texts]
