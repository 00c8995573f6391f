"""Failures that a user can cause and mend. Each message is one line that names the place."""

import shlex
import sysconfig
import traceback
from pathlib import Path


class OverreadError(Exception):
    """The call cannot go on. The command line prints the message and exits with 2."""


class InputError(OverreadError):
    """A path or frame cannot be used at all. One bad record is not an error: it becomes a row."""


class ConfigError(OverreadError):
    """A setting, a rule file or a model name is wrong."""


class StoreError(OverreadError):
    """The store cannot be opened, written or queried."""


class DamageError(StoreError):
    """A file of the store is missing, or is not what was written."""

    def __init__(self, file: Path, problem: str, root: Path) -> None:
        super().__init__(file, problem, root)

    def __str__(self) -> str:
        file, problem, root = self.args
        return f"{file} {problem}; `overread recover --store {shlex.quote(str(root))}` sets aside what is damaged"


def first_line(error: BaseException) -> str:
    """A library's message without the excerpts that follow it, which may quote patient text."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def describe_unexpected(error: BaseException) -> str:
    """Its type, and the last line of ours or the user's that it passed. Its message may quote patient text."""
    package, place = Path(__file__).parent, ""
    libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if file.is_relative_to(package):
            place = f" at {file.relative_to(package.parent)}:{line} in {frame.f_code.co_name}"
        elif file.is_absolute() and not str(file).startswith(libraries):
            place = f" at {file.name}:{line} in {frame.f_code.co_name}"
    return f"unexpected {type(error).__name__}{place}"
