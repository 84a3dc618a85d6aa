"""Our checkpoint: one safetensors file, with a versioned config in its header. Nothing in it is run."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.model.config import ModelConfig
from drivecap_ros.model.vocabulary import Vocabulary

if TYPE_CHECKING:
    from drivecap_ros.model.grounded import Grounded

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"
_HEADER_KEY = "drivecap"


def shipped_models() -> Path:
    """The `models` folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "models" if (package / "models").is_dir() else package.parent / "models"


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: ModelConfig
    vocabulary: Vocabulary

    @classmethod
    def open(cls, model: str | Path) -> Checkpoint:
        """Read the header of `grounded`, a checkpoint file, or a folder that holds one."""
        path = shipped_models() / "grounded" if model == "grounded" else Path(model)
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise DrivecapError(f"{path}: no such model; give 'grounded' or the path of a checkpoint")
        try:
            with safe_open(path, "numpy") as file:
                header = json.loads(file.metadata()[_HEADER_KEY])
            if header["format_version"] > FORMAT_VERSION:
                raise DrivecapError(
                    f"{path}: written by a newer drivecap (format {header['format_version']})"
                )
            return cls(path, ModelConfig(**header["config"]), Vocabulary(header["vocabulary"]))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise DrivecapError(f"{path}: not a drivecap checkpoint, or damaged ({error})") from error

    def fingerprint(self) -> str:
        """Changes with the weights and with the code that runs them."""
        digest = hashlib.sha256()
        for file in (self.path, *sorted(Path(__file__).parent.glob("*.py"))):
            digest.update(file.read_bytes())
        return digest.hexdigest()

    def load(self) -> Grounded:
        from safetensors.torch import load_file

        from drivecap_ros.model.grounded import Grounded

        model = Grounded(self.config, len(self.vocabulary.tokens))
        try:
            model.load_state_dict(load_file(self.path))
        except RuntimeError as error:
            raise DrivecapError(f"{self.path}: {' '.join(str(error).split())}") from error
        return model.eval()

    def save(self, model: Grounded) -> None:
        from safetensors.torch import save

        header = {
            "format_version": FORMAT_VERSION,
            "preset": "grounded",
            "config": asdict(self.config),
            "vocabulary": self.vocabulary.tokens,
        }
        partial = self.path.with_name(f".{self.path.name}.partial")
        partial.write_bytes(save(model.state_dict(), {_HEADER_KEY: json.dumps(header)}))
        partial.replace(self.path)
