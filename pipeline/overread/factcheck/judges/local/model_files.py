"""The local judge's models. Each is downloaded and converted once, and kept beside the hub's own cache."""

import hashlib
import subprocess
import sys
from dataclasses import dataclass
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from overread.errors import ConfigError, first_line
from overread.settings.factcheck import RELEVANCE_MODEL, STATEMENT_MODEL

MOST_TOKENS = 448
NETWORK = "network.onnx"
CONVERSION = 1  # raise it with any change to conversion.py, so that kept files are made again


@dataclass(frozen=True)
class Pinned:
    revision: str
    megabytes: int
    adapter: Path | None = None


PINNED = {
    RELEVANCE_MODEL: Pinned("233902d25c440f23af6f7d6e94d2946bac0bee0a", 90),
    STATEMENT_MODEL: Pinned(
        "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
        380,
        Path(str(files("overread.sample") / "judge" / "adapter.safetensors")),
    ),
}


def ensure_installed() -> None:
    if not all(map(find_spec, ("onnxruntime", "onnxscript", "torch", "transformers"))):
        raise ConfigError('the local judge needs the local extra: in the project\'s folder, pip install ".[local]"')


def identity(name: str) -> str:
    """It changes with the model's weights, as far as can be told without the network."""
    pinned = PINNED.get(name)
    own_files = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(Path(name).expanduser().glob("*"))
    ]
    digest = hashlib.sha256(repr([CONVERSION, name, own_files, pinned and pinned.revision]).encode())
    digest.update(pinned.adapter.read_bytes() if pinned and pinned.adapter else b"")
    return digest.hexdigest()[:16]


def announcement(name: str) -> str | None:
    """What the first use of a model will take, or None if it is ready."""
    from huggingface_hub import try_to_load_from_cache

    if _converted_folder(name).is_dir():
        return None
    pinned = PINNED.get(name)
    conversion = f"quantised, which takes about a minute, and kept in {_converted_folder(name).parent}"
    if _is_folder(name) or isinstance(
        try_to_load_from_cache(name, "config.json", revision=pinned and pinned.revision), str
    ):
        return f"On first use, the model {name} is {conversion}"
    size = f" ({pinned.megabytes} MB)" if pinned else ""
    return f"On first use, the model {name} is downloaded from Hugging Face{size}, {conversion}"


def converted(name: str) -> Path:
    """The folder of the quantised model. It appears whole or not at all, however many processes ask."""
    folder = _converted_folder(name)
    if not folder.is_dir():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.with_suffix(".lock")), TemporaryDirectory(dir=folder.parent) as scratch:
                if not folder.is_dir():
                    _convert(name, Path(scratch, "model")).rename(folder)
        except Exception as error:  # the hub, its HTTP client and the disk each have their own
            raise ConfigError(f"cannot load the model {name}: {first_line(error)}") from error
    return folder


def _convert(name: str, folder: Path) -> Path:
    folder.mkdir()
    command = [sys.executable, "-m", f"{__package__}.conversion", name, str(folder)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise ValueError(finished.stdout.strip().rpartition("\n")[2] or "its conversion was stopped")
    return folder


def _is_folder(name: str) -> bool:
    return Path(name).expanduser().is_dir()


def _converted_folder(name: str) -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "overread", identity(name))
