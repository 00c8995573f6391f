"""Enough of a user's stage to notice that it was swapped or edited, or that its data was."""

import hashlib
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from logging import Logger
from pathlib import Path
from threading import Lock, RLock
from types import CodeType, FunctionType, MethodType, ModuleType

import polars as pl

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_NO_DATA = (Logger, type(Lock()), type(RLock()))
_FILE_NAME = re.compile(r"[^\0\n]{1,200}\.\w{1,12}")


_before_its_run: dict[str, str] = {}  # by the digest that a stage had after a run in this process


def stage_identity(stage: object) -> str:
    digest = _digest(stage)
    return _before_its_run.get(digest, digest)


@contextmanager
def running(stages: Collection[object]) -> Iterator[None]:
    """What stages change while they run, such as a cache or a counter of their own, is no edit."""
    identities = list(map(stage_identity, stages))
    try:
        yield
    finally:
        _before_its_run.update(zip(map(_digest, stages), identities, strict=True))


def _digest(stage: object) -> str:
    """It covers the stage's code, and all that the user's own code can reach from it, files by name included."""
    digest, seen, waiting = hashlib.sha256(), dict[int, object](), [stage]
    while waiting:
        value = waiting.pop()
        if value is None or isinstance(value, str | bytes | int | float | Path):
            digest.update(f"{value!r} {_file_version(value)}".encode(errors="replace"))
        elif id(value) not in seen:
            seen[id(value)] = value  # which keeps its id from being used again
            contents = list(_contents(value))
            digest.update(f"{type(value).__qualname__} {len(contents)}".encode())
            waiting += contents
    return digest.hexdigest()


def _contents(value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple):
        yield from value
    elif isinstance(value, set | frozenset):
        yield from sorted(value, key=repr)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_names, value.co_consts)
    elif isinstance(value, pl.DataFrame | pl.Series):
        frame = pl.DataFrame(value)
        yield from (frame.columns, frame.hash_rows().to_numpy().tobytes() if frame.width else b"")
    elif not isinstance(value, _NO_DATA):
        yield from _of_own_object(value) if _is_the_users(value) else [_of_other_object(value)]


def _of_own_object(value: object) -> Iterator[object]:
    if isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or ()]
        yield {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
    elif isinstance(value, ModuleType | type):
        yield {
            name: each
            for name, each in vars(value).items()
            if name == "__call__" or not name.startswith(("__", "_abc"))
        }
        yield getattr(value, "__bases__", ())
    else:
        yield from (type(value), getattr(value, "__dict__", None) or _of_other_object(value))


def _of_other_object(value: object) -> object:
    if isinstance(value, ModuleType | FunctionType | type):
        return (value.__name__, getattr(value, "__wrapped__", None))
    if wrapped := getattr(value, "__wrapped__", None) or getattr(value, "fget", None):
        return wrapped
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # such as a database connection: what it holds is unknown, so nothing is reused
        return os.urandom(16)


def _is_the_users(value: object) -> bool:
    owner = value if isinstance(value, FunctionType | type) else type(value)
    module = value if isinstance(value, ModuleType) else sys.modules.get(owner.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return bool(file) and not str(file).startswith(_INSTALLED) and module.__name__.partition(".")[0] != "overread"


def _names(code: CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]


def _file_version(value: object) -> object:
    if isinstance(value, Path) or (isinstance(value, str) and _FILE_NAME.fullmatch(value)):
        return os.path.isfile(value) and (Path(value).stat().st_size, Path(value).stat().st_mtime_ns)  # noqa: PTH113 (never raises)
    return None
