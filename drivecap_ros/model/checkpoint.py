"""Our checkpoint: one safetensors file, with a versioned config in its header. Nothing in it is run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drivecap_ros.drive.errors import DrivecapError, check_version, one_line
from drivecap_ros.model import published
from drivecap_ros.model.config import AdaptConfig, ModelConfig
from drivecap_ros.model.vocabulary import Vocabulary
from drivecap_ros.model.word_pieces import WordPieces

if TYPE_CHECKING:
    from torch import Tensor, nn

    from drivecap_ros.model.adapt import Adapt
    from drivecap_ros.model.grounded import Grounded

FORMAT_VERSION = 1
_ADAPT_VERSION = 2  # adds to the config; in a file of format 1, those settings are the paper's
FILE_NAME = "model.safetensors"
HEADER_KEY = "drivecap"
_HASHED_BYTES = 32 << 20


def shipped_models() -> Path:
    """The `models` folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


def locate(model: str | Path) -> Path:
    """The file meant by `grounded`, a checkpoint's path, or a folder that holds one."""
    path = shipped_models() / "grounded" if model == "grounded" else Path(model)
    if path.is_dir():
        inside = path / FILE_NAME, path / published.FILE_NAME
        path = next((file for file in inside if file.is_file()), inside[0])
    if not path.is_file():
        raise DrivecapError(f"{path}: no such model; give 'grounded' or the path of a checkpoint")
    return path


def is_ours(path: Path) -> bool:
    return path.suffix == ".safetensors"


def fingerprint(*files: Path) -> str:
    """Changes with the files and with the code that runs models.

    Hashing all of a large file would take longer than loading it, so its time stands for the most of it.
    """
    digest = hashlib.sha256()
    for path in (*files, *sorted(Path(__file__).parent.glob("*.py"))):
        with path.open("rb") as file:
            digest.update(file.read(_HASHED_BYTES))
        if (stat := path.stat()).st_size > _HASHED_BYTES:
            digest.update(repr((stat.st_size, stat.st_mtime_ns)).encode())
    return digest.hexdigest()


@contextmanager
def opened(path: Path, framework: str = "numpy") -> Iterator[Any]:
    """The safetensors file. What the block cannot make sense of is reported as damage."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, framework) as file:
            yield file
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise DrivecapError(f"{path}: not a drivecap checkpoint, or damaged ({error})") from error


def read_header(path: Path) -> Checkpoint | AdaptCheckpoint:
    """Open a file in our format, without loading its weights."""
    with opened(path) as file:
        return from_header(path, file.metadata()[HEADER_KEY])


def from_header(path: Path, text: str) -> Checkpoint | AdaptCheckpoint:
    header = json.loads(text)
    if header.get("preset") == "story":
        raise DrivecapError(f"{path}: a story model, which cannot caption")
    check_version(path, header["format_version"], _version(header.get("preset")))
    if header["preset"] == "adapt":
        return AdaptCheckpoint(
            path, AdaptConfig.from_json(header["config"]), WordPieces(header["vocabulary"])
        )
    return Checkpoint(path, ModelConfig(**header["config"]), Vocabulary(header["vocabulary"]))


@dataclass(frozen=True)
class Checkpoint:
    """Of a grounded model."""

    path: Path
    config: ModelConfig
    vocabulary: Vocabulary

    @classmethod
    def open(cls, model: str | Path) -> Checkpoint:
        """Read the header of `grounded`, a checkpoint file, or a folder that holds one."""
        path = locate(model)
        if not (is_ours(path) and isinstance(checkpoint := read_header(path), Checkpoint)):
            raise DrivecapError(f"{path}: this needs a grounded model")
        return checkpoint

    def fingerprint(self) -> str:
        return fingerprint(self.path)

    def load(self) -> Grounded:
        from safetensors.torch import load_file

        from drivecap_ros.model.grounded import Grounded

        model = Grounded(self.config, len(self.vocabulary.tokens))
        fill(model, load_file(self.path), self.path)
        return model.eval()

    def save(self, model: Grounded) -> None:
        write_weights(self.path, model.state_dict(), _header("grounded", self.config, self.vocabulary))


@dataclass(frozen=True)
class AdaptCheckpoint:
    """Of an adapt model, in our format or the authors'."""

    path: Path
    config: AdaptConfig
    vocabulary: WordPieces

    def header(self) -> str:
        return _header("adapt", self.config, self.vocabulary)

    def fingerprint(self) -> str:
        return f"{fingerprint(self.path)} {self.config} {len(self.vocabulary.tokens)}"

    def load(self) -> Adapt:
        import torch

        from drivecap_ros.model.adapt import Adapt

        with torch.device("meta"):  # random weights would take seconds to draw
            model = Adapt(self.config, len(self.vocabulary.tokens))
        if is_ours(self.path):
            from safetensors.torch import load_file

            weights = load_file(self.path)
        else:
            weights = published.read_weights(self.path, model.state_dict())
        fill(model, weights, self.path)
        return model.eval()

    def save(self, model: Adapt) -> None:
        """Tensors that float16 holds exactly, such as all of the authors', are stored in it."""
        weights = {
            name: tensor.half() if tensor.half().float().equal(tensor) else tensor
            for name, tensor in model.state_dict().items()
        }
        write_weights(self.path, weights, self.header())


def _version(preset: str) -> int:
    return _ADAPT_VERSION if preset == "adapt" else FORMAT_VERSION


def _header(preset: str, config: Any, vocabulary: Vocabulary) -> str:
    header = {"preset": preset, "config": asdict(config), "vocabulary": vocabulary.tokens}
    return json.dumps({"format_version": _version(preset), **header})


def fill(model: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    try:
        model.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    except RuntimeError as error:
        raise DrivecapError(f"{path}: {one_line(error)}") from error


def write_weights(path: Path, weights: dict[str, Tensor], header: str) -> None:
    """Callers give it a staged file."""
    from safetensors.torch import save

    path.write_bytes(save(weights, {HEADER_KEY: header}))
