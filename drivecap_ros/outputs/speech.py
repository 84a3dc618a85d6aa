"""Text to sound, by programs that the user installs. They run as processes, which keeps their GPL apart."""

from __future__ import annotations

import os
import shutil
import subprocess
import wave
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.outputs.atomic import staged

ENGINES = ("espeak-ng", "piper")
_INSTALL = {
    "espeak-ng": "apt install espeak-ng",
    "piper": "pipx install piper-tts",
    "aplay": "apt install alsa-utils",
}
_PATIENCE_SECONDS = 60
_WAV_BYTES = 2**32 - 64


class Voice:
    """Use it in a `with` block. Text only ever goes to standard input, so it is never an option."""

    def __init__(self, engine: str = "espeak-ng", voice: str = "", program: str = "", aloud: bool = True):
        self._engine = _found(engine, program)
        self._player = _found("aplay") if aloud else ""
        if engine == "piper":
            model = Path(voice).expanduser().absolute()
            if not model.is_file():
                raise DrivecapError(f"Piper needs the path of an .onnx file as its voice, not {voice!r}")
            self._options = ["--model", str(model), "--output_file"]
        else:
            self._options = ["-v", voice or "en-us", "--stdin", "-w"]
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.hushed = False

    def __enter__(self) -> Voice:
        self._folder = TemporaryDirectory(prefix="drivecap-speech-")
        return self

    def __exit__(self, *_: object) -> None:
        self.hush()
        self._folder.cleanup()

    def synthesise(self, text: str) -> Path:
        """A WAV file, which lasts until the next call."""
        clip = Path(self._folder.name, "sentence.wav")
        clip.unlink(missing_ok=True)
        self._run([self._engine, *self._options, str(clip)], " ".join(text.split()) + "\n")
        if not clip.exists():
            raise DrivecapError(f"{self._engine} wrote no sound")
        return clip

    def play(self, clip: Path) -> None:
        self._run([self._player, "-q", str(clip)], "")

    def hush(self) -> None:
        """From any thread: end the sentence in hand, and refuse more."""
        with self._lock:
            self.hushed = True
            if self._process is not None:
                self._process.kill()

    def _run(self, command: list[str], text: str) -> None:
        with self._lock:
            if self.hushed:
                raise DrivecapError("the voice is closed")
            try:
                # In a session of its own, or a terminal's Ctrl-C would look like the engine's failure.
                process = self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )
            except OSError as error:
                raise DrivecapError(f"cannot run {command[0]}: {error.strerror}") from None
        complaint = b"it took too long"
        with process:
            try:
                with suppress(subprocess.TimeoutExpired):
                    complaint = process.communicate(text.encode(errors="replace"), _PATIENCE_SECONDS)[1]
            finally:
                process.kill()
        if process.returncode:
            lines = complaint.decode(errors="replace").strip().splitlines()
            raise DrivecapError(f"{command[0]} failed: {lines[-1] if lines else process.returncode}")


class Soundtrack:
    """Sentences at their times, with silence between them."""

    def __init__(self, file: wave.Wave_write) -> None:
        self._file = file

    def add(self, t: float, clip: Path) -> float:
        """Returns the time at which the sentence ends."""
        file = self._file
        rate, width = file.getframerate(), file.getsampwidth() * file.getnchannels()
        with wave.open(str(clip)) as source:
            sound = source.readframes(source.getnframes())
        if max(t * rate, file.tell()) * width + len(sound) > _WAV_BYTES:
            raise DrivecapError("the WAV file is full: the format ends at 4 GB")
        while (gap := round(t * rate) - file.tell()) > 0:
            file.writeframesraw(bytes(min(gap, rate) * width))
        file.writeframes(sound)
        return file.tell() / rate


@contextmanager
def soundtrack(path: Path, sample: Path) -> Iterator[Soundtrack]:
    """A WAV file in the format of `sample`. It appears when the block ends."""
    if path.suffix.lower() != ".wav":
        raise DrivecapError(f"cannot write {path}: its ending must be .wav")
    with staged(path) as temporary, wave.open(str(sample)) as source, wave.open(str(temporary), "wb") as file:
        file.setparams(source.getparams()._replace(nframes=0))
        yield Soundtrack(file)


def _found(name: str, program: str = "") -> str:
    if path := shutil.which(os.path.expanduser(program or name)):
        return path
    raise DrivecapError(f"speech needs {program or name}, which is not installed: {_INSTALL[name]}")
