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
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from overread.core.store.disk import atomically
from overread.core.store.schema import FORMAT_VERSION, SHARED_TABLES, Columns, JobSchema, shipped_schemas
from overread.errors import StoreError

BASE, PAST = "-base-", "-past-"
OWN_FOLDERS = {"scratch", "cache", "spill", "upgrade", "indexes"}  # which no table may be named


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

    def cache_of(self, job: JobSchema) -> Path:
        return self.cache / job.name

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
        for job in self.jobs().values():
            commits[job.head] = _not_replaced(names(job.head))
            committed = set(commits[job.head])
            commits |= {table: [name for name in names(table) if name in committed] for table in job.details}
        return commits | {table: _not_replaced(names(table)) for table in SHARED_TABLES}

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
        return int(self._read_marker()["version"])

    def recorded_jobs(self) -> dict[str, JobSchema]:
        return _parsed_jobs(json.dumps(self._read_marker().get("jobs", [])))

    def jobs(self) -> dict[str, JobSchema]:
        """This version's own, and any others that have run here."""
        shipped = shipped_schemas()
        return shipped | {name: job for name, job in self.recorded_jobs().items() if name not in shipped}

    def tables(self) -> dict[str, Columns]:
        return {name: columns for job in self.jobs().values() for name, columns in job.tables.items()} | SHARED_TABLES

    def job_of(self, table: str) -> JobSchema | None:
        return next((job for job in self.jobs().values() if table in job.tables), None)

    def write_marker(self, jobs: Mapping[str, JobSchema]) -> None:
        with atomically(self.marker) as marker:
            declared = [job.model_dump(exclude_defaults=True) for job in jobs.values()]
            marker.write_text(json.dumps({"version": FORMAT_VERSION, "jobs": declared}, indent=1))

    def _read_marker(self) -> dict[str, Any]:
        try:
            marker = json.loads(self.marker.read_bytes())
            return {**marker, "version": int(marker["version"])}
        except FileNotFoundError:
            return {"version": FORMAT_VERSION}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{self.root}: not a readable Overread store") from error

    def is_half_upgraded(self) -> bool:
        return self.version() == FORMAT_VERSION and self.upgrade.exists()

    def ensure_readable(self) -> None:
        if (version := self.version()) > FORMAT_VERSION:
            raise StoreError(f"{self.root}: written in format {version} by a newer Overread; upgrade to open it")

    def ensure_exists(self) -> None:
        if not self.marker.exists():
            raise StoreError(f"there is no store at {self.root}; run a job first, or give --store")


@lru_cache(maxsize=16)
def _parsed_jobs(declared: str) -> dict[str, JobSchema]:
    return {job["name"]: JobSchema.model_validate(job) for job in json.loads(declared)}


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
