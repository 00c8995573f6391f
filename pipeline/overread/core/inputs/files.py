"""Find the files that a path, a folder or a glob stands for."""

import glob
import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa

from overread.core.inputs import delta, remote
from overread.errors import InputError

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
EMPTY_FILES_NAMED = 10


@dataclass(frozen=True)
class File:
    path: str  # absolute
    size: int
    version: str  # changes whenever the content may have
    named: bool  # given by its own path, and not found in a folder or by a pattern
    partitions: dict[str, str | None] = field(default_factory=dict)
    is_settled: bool = True  # false if it could yet change and keep its version
    table: delta.Snapshot | None = None  # a Delta table stands as one Parquet file, whatever files it has today

    @property
    def suffix(self) -> str:
        return ".parquet" if self.table else _unzipped(self.path).suffix.lower()

    @property
    def stem(self) -> str:
        return _unzipped(self.path).stem

    @property
    def zipped(self) -> bool:
        return self.path.lower().endswith(".gz")

    @property
    def is_json(self) -> bool:
        return self.suffix in (".json", ".jsonl", ".ndjson")

    def open(self) -> pa.NativeFile:
        return pa.input_stream(self.open_seekable(), compression="gzip" if self.zipped else None)

    def open_seekable(self) -> pa.NativeFile:
        if not remote.is_remote(self.path):
            return pa.OSFile(self.path)
        storage, path = remote.filesystem(self.path)
        return storage.open_input_file(path)

    def ensure_unchanged(self) -> None:
        if self.table:
            return
        now = _find_remote(self.path)[0] if remote.is_remote(self.path) else _describe(Path(self.path), self.named)
        if now.version != self.version:
            raise InputError(f"{self.path} changed while it was being read; run again when it is complete")


@dataclass(frozen=True)
class Listing:
    files: list[File]
    passed_over: list[str]  # found, but of no readable format

    @property
    def notes(self) -> list[str]:
        passed = self.passed_over
        return [f"{len(passed):,} file(s) of other formats were passed over, such as {passed[0]}"] if passed else []


def note_empty(paths: list[str]) -> list[str]:
    more = f" and {len(paths) - EMPTY_FILES_NAMED:,} more" * (len(paths) > EMPTY_FILES_NAMED)
    return [f"{len(paths):,} file(s) are empty: {', '.join(paths[:EMPTY_FILES_NAMED])}{more}"] if paths else []


def find_sources(
    given: Any, noun: str, suffixes: Collection[str], avoid: Collection[Path] = ()
) -> tuple[list[Any], list[str]]:
    """The files and then the frames of an input, and notes on what was passed over."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    frames = [part for part in parts if is_frame(part)]
    paths = [part for part in parts if isinstance(part, str | os.PathLike)]
    if not parts or len(frames) + len(paths) < len(parts):
        raise InputError(f"{noun} must be a path, a folder, a glob, a frame, or a list of these")
    listing = find(paths, suffixes, avoid)
    return [*listing.files, *frames], listing.notes


def is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def find(paths: Iterable[str | os.PathLike[str]], suffixes: Collection[str], avoid: Collection[Path] = ()) -> Listing:
    """Each file once, in the order given. Folders and patterns do not reach into `avoid`."""
    files: dict[str, File] = {}
    passed_over: list[str] = []
    expected = ", ".join(sorted(suffixes))
    shunned = tuple(f"{os.path.abspath(path)}{os.sep}" for path in avoid)  # noqa: PTH100
    folders: set[str] = set()
    for given in paths:
        if remote.is_remote(str(given)):
            found = _find_remote(str(given))
        else:
            path = Path(given).expanduser()
            is_file = path.is_file()
            folders |= {os.path.abspath(path)} if path.is_dir() else set()  # noqa: PTH100
            found = [_describe(match, is_file) for match in _expand(path)]
        named = any(file.named for file in found)
        found = [file for file in found if named or not f"{file.path}{os.sep}".startswith(shunned)]
        readable = [file for file in found if file.suffix in suffixes]
        if not readable:
            problem = "not a kind of file that can be read here" if named else "no file to read"
            raise InputError(f"{given}: {problem} (expected {expected})")
        passed_over += [f.path for f in found if f.suffix not in suffixes and f"/{delta.LOG}/" not in f.path]
        files |= {file.path: file for file in readable}
    return Listing(_with_whole_tables(files.values(), folders), passed_over)


def _with_whole_tables(files: Iterable[File], given_folders: set[str]) -> list[File]:
    """Put each Delta table, or each folder of one that was given, in the place of its files."""

    @cache
    def table_around(folder: PurePath) -> str | None:
        if Path(folder, delta.LOG).is_dir():
            return str(folder)
        if any(Path(folder, "metadata").glob("*.metadata.json*")):
            raise InputError(f"{folder}: an Iceberg table cannot be read here; save its rows as Parquet")
        return None if folder == folder.parent else table_around(folder.parent)

    groups: defaultdict[tuple[str, str | None], list[File]] = defaultdict(list)
    for file in files:
        is_table_kind = file.suffix == ".parquet" or f"/{delta.LOG}/" in file.path or ".metadata.json" in file.path
        root = table_around(PurePath(file.path).parent) if is_table_kind and not remote.is_remote(file.path) else None
        if root is None:
            groups[file.path, None].append(file)
        else:
            given = (each for each in given_folders if each.startswith(root) and file.path.startswith(f"{each}/"))
            groups[min(given, default=root), root].append(file)
    return [_as_table(path, root, found) if root else found[0] for (path, root), found in groups.items()]


def _as_table(path: str, root: str, found: list[File]) -> File:
    is_whole = any(file.path.startswith(f"{root}/{delta.LOG}/") for file in found)
    table = delta.Snapshot.latest(root, None if is_whole else frozenset(file.path for file in found))
    size = sum(file.size for file in found)
    return File(path, size, table.version, False, _partitions(PurePath(root, delta.LOG)), table=table)


def _expand(path: Path) -> Iterator[Path]:
    # A path that exists is never a pattern, whatever brackets it holds.
    if path.is_file():
        yield path
    elif path.is_dir():
        yield from _walk(path)
    elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        for match in map(Path, matches):
            if not _is_marker(match.name):
                yield from _expand(match)
    else:
        problem = "not a regular file; save it to one first" if path.exists() else "no such file or folder"
        raise InputError(f"{path}: {problem}")


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = sorted(name for name in folders if not _is_marker(name))
        yield from (Path(parent, name) for name in sorted(names) if not _is_marker(name))


def _is_marker(name: str) -> bool:
    """Hidden files, and what Spark and Hive leave beside data."""
    return name.startswith((".", "_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_committed", "_started"))


def _describe(path: Path, named: bool) -> File:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    # The change time moves even when a copy preserves the modification time.
    version = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return File(os.path.abspath(path), status.st_size, version, named, _partitions(path))  # noqa: PTH100 (keeps links)


def _find_remote(address: str) -> list[File]:
    scheme, _, wanted = address.partition("://")
    # Object stores keep whole seconds, so within one a second upload of the same size would look like the first.
    settled_before = time.time_ns() - 5 * 10**9
    return [
        File(
            path=f"{scheme}://{each.path}",
            size=each.size,
            version=f"{each.size}-{(each.mtime_ns or 0) // 10**9}",
            named=each.path == wanted,
            partitions=_partitions(PurePath(each.path)),
            is_settled=bool(each.mtime_ns) and each.mtime_ns < settled_before,
        )
        for each in remote.objects(address)
        if each.path == wanted or not any(map(_is_marker, each.path.removeprefix(wanted).split("/")))
    ]


def _partitions(path: PurePath) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, value in pairs}


def exists(path: str) -> bool:
    return bool(remote.objects(path)) if remote.is_remote(path) else Path(path).is_absolute() and Path(path).exists()


def _unzipped(path: str) -> PurePath:
    return PurePath(path[:-3] if path.lower().endswith(".gz") else path)
