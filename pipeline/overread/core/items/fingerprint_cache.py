"""Know that an item is unchanged without reading it.

A *stamp* stands for the settings and for the versions of the files that hold an item's records. The cache says
which fingerprint each stamp was found to have, which is true whatever became of the run that found it.
"""

from collections.abc import Sequence
from itertools import chain

import polars as pl

from overread.core.store.cache import Cache

_NAME = "fingerprints"
_SCHEMA = pl.Schema({"item": pl.UInt64, "stamp": pl.UInt64, "fingerprint": pl.Int64})  # `item` is a hash of the id


class FingerprintCache:
    def __init__(self, cache: Cache, key: str, settings_hash: int) -> None:
        self._cache, self._key, self._settings_hash = cache, key, settings_hash

    def to_read(self, items: pl.DataFrame) -> pl.DataFrame:
        """Those that may differ from their stored, finished result."""
        with_settings = pl.struct("stamp", self._key).hash(self._settings_hash)
        items = items.with_columns(stamp=pl.when(pl.col("stamp").is_not_null()).then(with_settings))
        unknown = items.select("stamp", fingerprint="done_as").with_row_index()
        for known in self._cache.chunks(_NAME, _SCHEMA) if items["done_as"].count() else ():
            unknown = unknown.join(known, on=["stamp", "fingerprint"], how="anti", maintain_order="left")
        return items if len(unknown) == len(items) else items[unknown["index"]]

    def save(self, found: Sequence[pl.DataFrame]) -> None:
        """What was found of an item takes the place of what was known."""
        if found:
            learned = pl.concat(found).drop_nulls()
            others = (known.join(learned, on="item", how="anti") for known in self._cache.chunks(_NAME, _SCHEMA))
            self._cache.save(_NAME, _SCHEMA, chain(others, [learned]))


def to_learn(items: pl.DataFrame, key: str) -> pl.DataFrame:
    return items.select(item=pl.col(key).hash(), stamp="stamp", fingerprint="fingerprint")
