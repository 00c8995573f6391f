"""Where things are in a store, and which files a reader may use.

A commit is named RUN-BATCH. Compaction replaces a table's commits with RUN-base-GENERATION-HORIZON, which holds the
rows that were current after RUN, and RUN-past-GENERATION-HORIZON, which holds superseded ones back to run HORIZON.
"""

import fcntl
import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from overread.errors import StoreError
from overread.store.disk import atomically
from overread.store.schema import FAMILIES, FORMAT_VERSION, SCHEMAS

BASE, PAST = "-base-", "-past-"


class File(NamedTuple):
    table: str
    commit: str


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def marker(self) -> Path:
        return self.root / "format.json"

    @property
    def readers_lock(self) -> Path:
        return self.root / "readers.lock"

    @property
    def scratch(self) -> Path:
        """Private to the writer, and emptied when it starts and ends."""
        return self.root / "scratch"

    @property
    def cache(self) -> Path:
        """What is remembered about input files. Deleting it costs only time."""
        return self.root / "cache"

    @property
    def spill(self) -> Path:
        """Like `scratch`, for commands that run beside the writer."""
        return self.root / "spill"

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json.gz"

    @property
    def set_aside(self) -> Path:
        """Where `recover` puts damaged files. Nothing reads them."""
        return self.root / "set-aside"

    @property
    def upgrade(self) -> Path:
        """Where the files of a newer format are made."""
        return self.root / "upgrade"

    @property
    def model_cache(self) -> Path:
        return self.root / "model_cache.sqlite"

    def file(self, table: str, commit: str) -> Path:
        return self.root / table / f"{commit}.parquet"

    def on_disk(self, table: str) -> list[str]:
        try:
            names = os.listdir(self.root / table)  # noqa: PTH208 (thousands of Path objects would show in each query)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoreError(f"{self.root / table}: {error.strerror}") from error
        return sorted(name.removesuffix(".parquet") for name in names if name.endswith(".parquet"))

    def commits(self, table: str) -> list[str]:
        """Those that compaction has not replaced."""
        return _not_replaced(self.on_disk(table))

    def live(self, recorded: Mapping[str, Collection[str]] | None = None) -> dict[str, list[str]]:
        """Each table's commits that count, among those on disk and any that were `recorded` as written.

        A head file is written after its details, and listed here before them. So a reader gets all of a document or
        none of it, whatever a writer is doing.
        """
        self.ensure_readable()

        def names(table: str) -> list[str]:
            return sorted({*self.on_disk(table), *recorded.get(table, ())}) if recorded else self.on_disk(table)

        commits: dict[str, list[str]] = {}
        for family in FAMILIES:
            commits[family.head] = _not_replaced(names(family.head))
            committed = set(commits[family.head])
            commits |= {table: [name for name in names(table) if name in committed] for table in family.details}
        return commits | {table: _not_replaced(names(table)) for table in SCHEMAS if table not in commits}

    @contextmanager
    def reading(self) -> Iterator[dict[str, list[str]]]:
        """The live files, which compaction will not delete until the block ends. It keeps no writer waiting."""
        if self.is_half_upgraded():
            raise StoreError(f"{self.root}: its upgrade was cut short; a run, or `overread recover`, finishes it")
        try:
            lock = os.open(self.readers_lock, os.O_RDONLY)
        except OSError:  # no store yet
            lock = None
        try:
            if lock is not None:
                fcntl.flock(lock, fcntl.LOCK_SH)
            yield {
                table: [f"{self.root}/{table}/{name}.parquet" for name in names] for table, names in self.live().items()
            }
        finally:
            if lock is not None:
                os.close(lock)

    def horizon(self, head: str) -> int:
        """The earliest run after which the state can still be reconstructed."""
        return max((int(name.rpartition("-")[2]) for name in self.commits(head) if BASE in name), default=0)

    def version(self) -> int:
        try:
            return int(json.loads(self.marker.read_bytes())["version"])
        except FileNotFoundError:
            return FORMAT_VERSION
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{self.root}: not a readable Overread store") from error

    def mark_current(self) -> None:
        with atomically(self.marker) as marker:
            marker.write_text(json.dumps({"version": FORMAT_VERSION}))

    def is_half_upgraded(self) -> bool:
        return self.version() == FORMAT_VERSION and self.upgrade.exists()

    def ensure_readable(self) -> None:
        if (version := self.version()) > FORMAT_VERSION:
            raise StoreError(f"{self.root}: written in format {version} by a newer Overread; upgrade to open it")

    def ensure_exists(self) -> None:
        if not self.marker.exists():
            raise StoreError(f"there is no store at {self.root}; run an audit or a fact check first, or give --store")


def number_of(commit: str) -> int:
    return int(commit.partition("-")[0])


def base_number(commits: Collection[str]) -> int:
    """The last number that compaction has merged, or 0."""
    return max((number_of(name) for name in commits if BASE in name), default=0)


def _not_replaced(names: list[str]) -> list[str]:
    names = [name for name in names if name[0].isdigit()]
    base = max((name for name in names if BASE in name), default=None)
    if base is None:
        return [name for name in names if PAST not in name]
    later = [name for name in names if number_of(name) > number_of(base) and PAST not in name]
    return [name for name in (base.replace(BASE, PAST), base) if name in names] + later
