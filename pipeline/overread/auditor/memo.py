"""Know that a document is unchanged without reading it.

A *stamp* stands for the settings and for the versions of the files that hold a document and its pages. The memo says
which fingerprint each stamp was found to have, which is true whatever became of the run that found it.
"""

import polars as pl

from overread.store.cache import Cache

_NAME = "fingerprints"
_SCHEMA = pl.Schema({"stamp": pl.UInt64, "fingerprint": pl.Int64})


class Memo:
    def __init__(self, cache: Cache, salt: int) -> None:
        self._cache, self._salt = cache, salt
        self._known = cache.load(_NAME, _SCHEMA)
        self._learned: list[pl.DataFrame] = []

    def to_read(self, documents: pl.DataFrame) -> pl.DataFrame:
        """Those that may differ from their stored, finished result."""
        salted = pl.when(pl.col("stamp").is_not_null()).then(pl.struct("stamp", "doc_id").hash(self._salt))
        documents = documents.with_columns(stamp=salted)
        known = self._known.rename({"fingerprint": "done_as"})
        return (
            documents.join(known, on=["stamp", "done_as"], how="anti", maintain_order="left")
            if len(known)
            else documents
        )

    def learn(self, found: pl.DataFrame) -> None:
        self._learned.append(found.drop_nulls())

    def save(self, stored: pl.Series) -> None:
        """Keep what was learned, and of the rest what is about fingerprints that were still stored."""
        if self._learned:
            learned = pl.concat(self._learned)
            older = self._known.join(stored.to_frame("fingerprint"), on="fingerprint", how="semi")
            self._cache.save(_NAME, pl.concat([older.join(learned, on="fingerprint", how="anti"), learned]))
