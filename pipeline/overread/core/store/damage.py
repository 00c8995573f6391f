"""Notice table files that are missing, or are not what was written."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from overread.core.store import manifest
from overread.core.store.disk import checksum
from overread.core.store.implied import implied_but_absent
from overread.core.store.layout import File, Store
from overread.errors import DamageError, StoreError

MISSING, CUT_SHORT, CORRUPT = "is missing", "is cut short", "is damaged"

_PARQUET_ENDING = b"PAR1"


@dataclass
class Findings:
    damaged: dict[File, str] = field(default_factory=dict)  # with what is wrong
    to_record: list[File] = field(default_factory=list)  # sound, but new to the manifest, or copied or touched since


def ensure_sound(store: Store, is_thorough: bool = False) -> list[File]:
    """Stop at damage. Otherwise, name the files whose record a writer should bring up to date."""
    findings = examine(store, is_thorough)
    if findings.damaged:  # look again, in case a writer changed the store under the first look
        findings = examine(store, is_thorough)
    if findings.damaged:
        (file, problem), *others = findings.damaged.items()
        more = f", and {len(others):,} more file(s) are missing or damaged" if others else ""
        raise DamageError(store.file(*file), problem + more, store.root)
    return findings.to_record


def examine(store: Store, is_thorough: bool) -> Findings:
    """A thorough look reads every byte. A quick one opens only the files that have changed or have no record."""
    try:
        return _examine(store, is_thorough)
    except OSError as error:
        raise StoreError(f"{error.filename or store.root}: cannot read: {error.strerror}") from error
    except duckdb.Error as error:
        if is_thorough:
            raise StoreError(f"{store.root}: cannot be checked ({type(error).__name__})") from error
        return examine(store, is_thorough=True)  # to find which file could not be read


def _examine(store: Store, is_thorough: bool) -> Findings:
    recorded, findings, unrecorded = manifest.read(store), Findings(), []
    expected = store.live(recorded)
    for table, commits in expected.items():
        entries, folder = recorded.get(table, {}), str(store.root / table)
        for commit in commits:
            path, entry = f"{folder}/{commit}.parquet", entries.get(commit)
            try:
                status = os.stat(path)  # noqa: PTH116 (thousands of Path objects would show in each query)
                is_untouched = entry and entry[:2] == [status.st_size, status.st_ctime_ns]
                if is_untouched and not is_thorough:
                    continue
                problem = (
                    _compare(path, status.st_size, entry) if entry else _inspect(path, status.st_size, is_thorough)
                )
            except FileNotFoundError:
                problem = MISSING
            if problem:
                findings.damaged[File(table, commit)] = problem
                continue
            if not entry:
                unrecorded.append(File(table, commit))
            if not is_untouched:
                findings.to_record.append(File(table, commit))
    if unrecorded:
        absent = implied_but_absent(store, expected, unrecorded, findings.damaged, is_thorough)
        findings.damaged |= dict.fromkeys(absent, MISSING)
    return findings


def _compare(path: str, size: int, recorded: Sequence[int]) -> str | None:
    entry = manifest.Entry(*recorded)
    if size < entry.size:
        return CUT_SHORT
    return CORRUPT if size != entry.size or checksum(Path(path)) != entry.checksum else None


def _inspect(path: str, size: int, is_thorough: bool) -> str | None:
    """With no record to compare it with, a file is sound if it is whole Parquet."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        file.seek(max(0, size - len(_PARQUET_ENDING)))
        if file.read() != _PARQUET_ENDING:
            return CUT_SHORT
        try:
            for batch in pq.ParquetFile(file).iter_batches(use_threads=False) if is_thorough else ():
                batch.validate(full=True)
        except pa.ArrowException, OSError, ValueError:
            return CORRUPT
    return None
