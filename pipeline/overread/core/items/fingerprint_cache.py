"""Know that an item is unchanged without reading it.

A *stamp* stands for the settings and for the versions of the files that hold an item's records. The cache says
which fingerprint each stamp was found to have, which is true whatever became of the run that found it.
"""

import polars as pl

from overread.core.store.cache import Cache

_NAME = "fingerprints"
_SCHEMA = pl.Schema({"stamp": pl.UInt64, "fingerprint": pl.Int64})


class FingerprintCache:
    def __init__(self, cache: Cache, key: str, settings_hash: int) -> None:
        self._cache, self._key, self._settings_hash = cache, key, settings_hash
        self._known = cache.load(_NAME, _SCHEMA)
        self._learned: list[pl.DataFrame] = []

    def to_read(self, items: pl.DataFrame) -> pl.DataFrame:
        """Those that may differ from their stored, finished result."""
        with_settings = pl.struct("stamp", self._key).hash(self._settings_hash)
        items = items.with_columns(stamp=pl.when(pl.col("stamp").is_not_null()).then(with_settings))
        known = self._known.rename({"fingerprint": "done_as"})
        return items.join(known, on=["stamp", "done_as"], how="anti", maintain_order="left") if len(known) else items

    def learn(self, found: pl.DataFrame) -> None:
        self._learned.append(found.drop_nulls())

    def save(self, stored: pl.Series) -> None:
        """Keep what was learned, and of the rest what is about fingerprints that were still stored."""
        if self._learned:
            learned = pl.concat(self._learned)
            older = self._known.join(stored.to_frame("fingerprint"), on="fingerprint", how="semi")
            self._cache.save(_NAME, pl.concat([older.join(learned, on="fingerprint", how="anti"), learned]))
