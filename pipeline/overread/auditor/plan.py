"""Decide which record stands for each id, and deal the chosen records and their pages into batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor import pages as page_columns
from overread.auditor.batch import Batch
from overread.auditor.earlier import EarlierChecks
from overread.auditor.ids import check_id_columns, full_id, kept_names, with_partitions
from overread.auditor.page_owners import match_pages
from overread.auditor.repeats import settle_repeats
from overread.auditor.stand_ins import with_stand_in_ids
from overread.auditor.stored import StoredResults
from overread.config import Settings
from overread.inputs.deal import NO_BATCH, cut_into_batches, deal
from overread.inputs.form import RECORD
from overread.inputs.reader import Reader
from overread.store.cache import Cache
from overread.store.layout import Store

BATCH_BYTES = 84 << 20
BATCH_DOCUMENTS = 40_000
_SMALLEST_PAGE_BYTES = 1000  # a Parquet footer understates text that repeats


@dataclass(frozen=True)
class Plan:
    classifications: Reader
    pages: Reader | None
    records: pl.DataFrame  # one row per input record; `records` is 0 for one that another stands for
    page_records: pl.DataFrame  # `owner` is the record number of the classification, if there is one
    notes: list[str]

    @property
    def documents(self) -> pl.DataFrame:
        return self.records.filter(pl.col("records") > 0)

    def batches(
        self, documents: pl.DataFrame, most_documents: int = BATCH_DOCUMENTS, earlier: EarlierChecks | None = None
    ) -> Iterator[Batch]:
        """Batches of these rows of `self.documents`, in their order. Their other columns go along."""
        if documents.is_empty():
            return
        if earlier:
            documents = documents.with_columns(pl.col("size") + earlier.added_bytes())
        numbers = documents[RECORD].to_numpy()
        cuts = cut_into_batches(documents["size"].to_numpy(), BATCH_BYTES, most_documents)
        batch_of, row_of = np.full((2, len(self.records)), NO_BATCH, np.int32)
        batch_of[numbers], row_of[numbers] = cuts, np.arange(len(numbers))
        count, reader = int(cuts[-1]) + 1, self.classifications
        names, partitions = pl.Series(reader.names), reader.partitions()

        stored = earlier.deal(documents, batch_of, count) if earlier else repeat({}, count)
        dealt = deal(reader.stream(batch_of != NO_BATCH), batch_of, count, reader.shelf)
        for tables, pages, standing in zip(dealt, self._deal_pages(batch_of, count), stored, strict=True):
            turns = row_of[np.concatenate([table[RECORD] for table in tables])]
            rows = documents[turns].with_columns(turn=turns)  # within a batch, records come in the input's order
            sources = rows["source"]
            rows = rows.with_columns(*(column.gather(sources) for column in partitions), source=names.gather(sources))
            rows = rows.rename({"line": "source_line", "row": "source_row"}).drop("size")
            yield Batch(rows, tables, pages, standing)

    def _deal_pages(self, batch_of: np.ndarray, count: int) -> Iterator[list[pa.Table]]:
        if self.pages is None:
            return ([] for _ in range(count))
        survey, names = self.page_records, pa.array(self.pages.names)
        page_batch = pl.Series(batch_of).gather(survey["owner"]).fill_null(NO_BATCH).to_numpy()

        def placed(table: pa.Table) -> pa.Table:
            rows = survey[table[RECORD].to_numpy()]
            for name, values in {
                page_columns.OWNER: rows["owner"].to_arrow(),
                page_columns.SOURCE: pa.DictionaryArray.from_arrays(rows["source"].to_arrow(), names),
                page_columns.LINE: rows["line"].to_arrow(),
                page_columns.ROW: rows["row"].to_arrow(),
            }.items():
                table = table.append_column(name, values)
            return table

        return deal(map(placed, self.pages.stream(page_batch != NO_BATCH)), page_batch, count, self.pages.shelf)


def make_plan(classifications: Reader, pages: Reader | None, settings: Settings, workers: int, cache: Cache) -> Plan:
    """`short_id` is what a record's pages call it: its own doc_id, or else its file's stem."""
    records = with_partitions(classifications.survey(workers, cache, settings.redo), classifications)
    records = records.with_columns(
        pl.int_range(pl.len()).alias(RECORD),
        doc_id=full_id(settings.id_columns),
        short_id="doc_id",
        has_own_id=pl.col("doc_id").is_not_null(),
        stamp=_stamps(classifications, records),
    )
    notes = classifications.notes + check_id_columns(records, settings.id_columns, classifications)
    records = with_stand_in_ids(records, classifications, StoredResults(Store(settings.store)))
    records, repeat_notes = settle_repeats(classifications, records)
    notes += repeat_notes

    page_records = pl.DataFrame()
    if pages is not None:
        page_records, page_notes = match_pages(pages, pages.survey(workers, cache, settings.redo), records)
        records, page_records = _including_pages(records, pages, page_records), page_records.drop("size")
        notes += pages.notes + page_notes
    records = records.drop("short_id", *kept_names(settings.id_columns))
    return Plan(classifications, pages, records, page_records, notes)


def _including_pages(records: pl.DataFrame, pages: Reader, page_records: pl.DataFrame) -> pl.DataFrame:
    """Make each record's size and stamp cover its pages too."""
    matched = page_records.drop_nulls("owner")
    owners, page_stamps = matched["owner"].to_numpy(), _stamps(pages, matched)
    sizes, sums = np.zeros(len(records), np.int64), np.zeros(len(records), np.uint64)
    np.add.at(sizes, owners, matched["size"].clip(_SMALLEST_PAGE_BYTES).cast(pl.Int64).to_numpy())
    np.add.at(sums, owners, page_stamps.fill_null(0).to_numpy())
    of_pages = pl.lit(pl.Series("pages", sums).scatter(matched["owner"].filter(page_stamps.is_null()).unique(), None))
    # Hashed as a pair, since a record that holds its own pages has the same stamp twice.
    stamp = pl.when(pl.col("stamp").is_not_null(), of_pages.is_not_null()).then(pl.struct("stamp", of_pages).hash())
    return records.with_columns(pl.col("size") + sizes, stamp=stamp)


def _stamps(reader: Reader, records: pl.DataFrame) -> pl.Series:
    """For each record, a number that changes when the record may have. Null if there is no telling."""
    return reader.versions.gather(records["source"]) ^ records["row"].hash()
