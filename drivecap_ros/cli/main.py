"""Says what a car is doing and why, from its camera and motion."""

from __future__ import annotations

import argparse
import importlib
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.extras import EXTRAS, not_installed

# Each is a module here, with add_arguments(parser) and run(args). They import what is heavy only in run().
_COMMANDS = ("caption", "story", "search", "convert", "train", "evaluate", "ablate", "export", "doctor")
_KILLED = 128  # a shell reports death by a signal as this plus the signal's number


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    """Looks the version up only when asked, since that would slow every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import distributions

        found = next(iter(distributions(name="drivecap_ros")), None)
        print(parser.prog, found.version if found else "(not installed)")
        parser.exit()


class _Warnings(logging.Handler):
    """Prints each warning once, though the overlay reads its input a second time.

    A terminal is also told what is being compiled, and what runs the model.
    """

    def __init__(self) -> None:
        super().__init__(logging.INFO if sys.stderr.isatty() else logging.WARNING)
        self._told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if (text := record.getMessage()) not in self._told:
            self._told.add(text)
            kind = "warning: " if record.levelno >= logging.WARNING else ""
            tqdm.write(f"drivecap: {kind}{text}", sys.stderr)  # above a progress bar, not through it


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS).parse_args(argv)
    try:
        with _warnings_on_stderr(), _unwinding_on(signal.SIGTERM), _unwinding_on(signal.SIGHUP):
            args.run(args)
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return _KILLED + signal.SIGPIPE
    except KeyboardInterrupt:
        return _KILLED + signal.SIGINT
    except (DrivecapError, OSError) as error:
        return _failed(error)
    except ModuleNotFoundError as error:
        if (module := str(error.name).partition(".")[0]) not in EXTRAS:
            raise
        return _failed(not_installed(module))
    return 0


def _failed(error: Exception) -> int:
    print("drivecap:", " ".join(str(error).splitlines()), file=sys.stderr)
    return 1


def _parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="drivecap", description=__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in commands:
        module = importlib.import_module(f"drivecap_ros.cli.{name}")
        command = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


@contextmanager
def _warnings_on_stderr() -> Iterator[None]:
    handler = _Warnings()
    logger = logging.getLogger("drivecap_ros")
    level = logger.level
    logger.setLevel(handler.level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _unwinding_on(number: signal.Signals) -> Iterator[None]:
    """Exit by an exception, so that unfinished outputs are removed. A signal that nohup ignores stays so."""
    previous = signal.getsignal(number)
    if previous is signal.SIG_DFL:
        signal.signal(number, lambda *_: sys.exit(_KILLED + number))
    try:
        yield
    finally:
        signal.signal(number, previous)
