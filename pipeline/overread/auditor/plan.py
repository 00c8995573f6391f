"""Decide which record stands for each id, and deal the chosen records and their pages into batches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor import pages as page_columns
from overread.auditor.examine import Batch
from overread.auditor.repeats import settle_repeats
from overread.errors import InputError
from overread.inputs.deal import NO_BATCH, cut_into_batches, deal
from overread.inputs.form import RECORD
from overread.inputs.reader import Reader, with_stand_in_ids
from overread.store.cache import Cache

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

    def batches(self, documents: pl.DataFrame, most_documents: int = BATCH_DOCUMENTS) -> Iterator[Batch]:
        """Batches of these rows of `self.documents`, in their order. Their other columns go along."""
        if documents.is_empty():
            return
        numbers = documents[RECORD].to_numpy()
        cuts = cut_into_batches(documents["size"].to_numpy(), BATCH_BYTES, most_documents)
        batch_of, row_of = np.full((2, len(self.records)), NO_BATCH, np.int32)
        batch_of[numbers], row_of[numbers] = cuts, np.arange(len(numbers))
        count, reader = int(cuts[-1]) + 1, self.classifications
        names, partitions = pl.Series(reader.names), reader.partitions()

        dealt = deal(reader.stream(batch_of != NO_BATCH), batch_of, count, reader.shelf)
        for tables, pages in zip(dealt, self._deal_pages(batch_of, count), strict=True):
            turns = row_of[np.concatenate([table[RECORD] for table in tables])]
            rows = documents[turns].with_columns(turn=turns)  # within a batch, records come in the input's order
            sources = rows["source"]
            rows = rows.with_columns(*(column.gather(sources) for column in partitions), source=names.gather(sources))
            yield Batch(rows.rename({"line": "source_line", "row": "source_row"}).drop("size"), tables, pages)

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


def make_plan(classifications: Reader, pages: Reader | None, workers: int, cache: Cache | None = None) -> Plan:
    records = classifications.survey(workers, cache).with_columns(pl.int_range(pl.len()).alias(RECORD))
    records = records.with_columns(has_own_id=pl.col("doc_id").is_not_null(), stamp=_stamps(classifications, records))
    is_anonymous = len(records) == 1 and records["doc_id"].has_nulls()
    records, notes = settle_repeats(classifications, with_stand_in_ids(records, "doc_id", classifications))
    notes = classifications.notes + notes
    if pages is None:
        return Plan(classifications, None, records, pl.DataFrame(), notes)

    page_records = pages.survey(workers, cache)
    page_ids = page_records["doc_id"]
    if len(records) == 1 and page_ids.n_unique() == 1 and (is_anonymous or page_ids.has_nulls()):  # a pair
        page_records = page_records.with_columns(doc_id=pl.lit(records["doc_id"][0]))
    page_records, page_notes = _match_pages(pages, page_records, records)
    sizes = np.zeros(len(records), np.int64)
    matched = page_records.drop_nulls("owner")
    np.add.at(sizes, matched["owner"].to_numpy(), matched["size"].clip(_SMALLEST_PAGE_BYTES).cast(pl.Int64).to_numpy())
    stamps, page_stamps = np.zeros(len(records), np.uint64), _stamps(pages, matched)
    np.add.at(stamps, matched["owner"].to_numpy(), page_stamps.fill_null(0).to_numpy())
    stamp = pl.Series(stamps).scatter(matched["owner"].filter(page_stamps.is_null()).unique(), None)
    records = records.with_columns(pl.col("size") + sizes, stamp=pl.col("stamp") ^ stamp)
    return Plan(classifications, pages, records, page_records.drop("size"), notes + pages.notes + page_notes)


def _stamps(reader: Reader, records: pl.DataFrame) -> pl.Series:
    """For each record, a number that changes when the record may have. Null if there is no telling."""
    return reader.versions.gather(records["source"]) ^ records["row"].hash()


def _match_pages(pages: Reader, survey: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    # A bundle alone in its file goes by the file's name. Any other page record must say whose it is.
    alone = pl.len().over("source") == 1
    if survey["doc_id"].has_nulls():
        survey = survey.with_columns(
            pl.col("doc_id").fill_null(pl.when(alone).then(pl.lit(pages.stems).gather("source")))
        )
    nameless = survey.filter(pl.col("doc_id").is_null())
    if len(nameless) == len(survey):
        raise InputError(f"{pages.names[0]}: the pages have no doc_id, so they cannot be matched to classifications")
    owners = records.filter(pl.col("records") > 0).select("doc_id", owner=RECORD)
    survey = survey.join(owners, on="doc_id", how="left", maintain_order="left")

    notes = []
    if len(nameless):
        notes.append(
            f"{len(nameless):,} page record(s) are unreadable or have no doc_id, first {pages.place(nameless)}"
        )
    if len(strays := survey.filter(pl.col("owner").is_null(), pl.col("doc_id").is_not_null())):
        count = strays["doc_id"].n_unique()
        notes.append(f"Pages of {count:,} document(s) match no classification's doc_id, first {pages.place(strays)}")
        unpadded = pl.col("doc_id").str.strip_chars_start("0")
        without_pages = owners.join(survey, on="owner", how="anti")
        if len(strays.select(unpadded).join(without_pages.select(unpadded), on="doc_id", how="semi")):
            notes.append(
                "Some of those ids differ only in leading zeros, which are lost when an id is saved as a number"
            )
    return survey.drop("doc_id"), notes
