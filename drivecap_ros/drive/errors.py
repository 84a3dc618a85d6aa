"""The exception that users are meant to read, and how other faults are worded for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class DrivecapError(Exception):
    """A fault in the user's input or installation. The message is one line that names the cause."""


class NewerFormatError(DrivecapError):
    """Unlike a damaged file, this one must not be made again."""


def check_version(path: Path, version: int, known: int) -> None:
    if version > known:
        raise NewerFormatError(f"{path} has format {version}, so it needs a newer drivecap")


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Puts a file's name before its faults."""
    try:
        yield
    except DrivecapError as error:
        raise DrivecapError(f"{path}: {error}") from None
    except OSError as error:
        raise DrivecapError(f"{path}: {error.strerror or error}") from None


@contextmanager
def parsing(path: Path, expected: str) -> Iterator[None]:
    """Like `naming`, where a missing key or a value of the wrong type means that it is not as `expected`."""
    with naming(path):
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DrivecapError(f"not {expected} ({error!r:.200})") from error


def one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more
