"""Since which run each input file has been as it now is. A stored row of that run or a later one is still in place."""

from collections.abc import Sequence

import polars as pl

from overread.core.inputs.files import File
from overread.core.store.cache import Cache

_NAME = "files"
_SCHEMA = pl.Schema({"path": pl.String, "version": pl.String, "since": pl.Int32})


def note_files(cache: Cache, files: Sequence[File], run_id: int) -> None:
    """Call it before the run commits anything."""
    known = cache.load(_NAME, _SCHEMA)
    changed = _versions(files).join(known, on=["path", "version"], how="anti")
    if len(changed):
        others = known.join(changed, on="path", how="anti")
        cache.save(_NAME, _SCHEMA, [others, changed.with_columns(since=pl.lit(run_id, pl.Int32))])


def unchanged_since(cache: Cache, files: Sequence[File]) -> pl.DataFrame:
    """The `path` and `since` of those that are known."""
    return cache.load(_NAME, _SCHEMA).join(_versions(files), on=["path", "version"]).drop("version")


def _versions(files: Sequence[File]) -> pl.DataFrame:
    columns = {
        "path": [file.path for file in files],
        "version": [file.version if file.is_settled else None for file in files],
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
