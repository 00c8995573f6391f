"""Settle the items of files and frames before any work: an id for each, and the records that each stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from overread.core.hashing import sum_by
from overread.core.inputs.batching import NO_BATCH, Share, cut_into_batches, into_batches
from overread.core.inputs.files import File
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, LINE, OWNER, RECORD, ROW, SOURCE
from overread.core.inputs.survey import Survey
from overread.core.items.attachments import match_attachments, with_owners_ids
from overread.core.items.ids import check_id_columns, full_id, kept_names
from overread.core.items.notes import Notes
from overread.core.items.plan import Planning
from overread.core.items.planned_batch import PlannedBatch
from overread.core.items.repeats import gather_parts, settle_repeats
from overread.core.items.sections import SectionIndex, Sections, count_sections
from overread.core.items.stand_ins import stand_in_ids

BATCH_BYTES = 84 << 20
PARTS = "parts"  # among a batch's attached records: the input's own, when several make one item

_SMALLEST_ATTACHMENT_BYTES = 1000  # a Parquet footer understates text that repeats


@dataclass(frozen=True)
class RecordSource:
    """Files and frames of records, and perhaps others that are attached to them by id, such as their pages."""

    reader: Reader
    attached: Mapping[str, Reader] = field(default_factory=dict)
    id_columns: Sequence[str] = ()
    afresh: bool = False

    def plan(self, planning: Planning) -> RecordPlan:
        return RecordPlan(self, planning)


class RecordPlan:
    """Whatever could refuse the input is done when this is made, and so before anything is committed."""

    def __init__(self, source: RecordSource, planning: Planning) -> None:
        surveyed = partial(Survey, executor=planning.executor, cache=planning.cache, afresh=source.afresh)
        self._key, self._id_columns = planning.results.job.key, source.id_columns
        self._survey = survey = surveyed(source.reader)
        self._full_id = full_id(source.id_columns, source.reader.schema.key)
        self._first_notes, self._notes = survey.notes + check_id_columns(survey, source.id_columns), Notes()
        self._stand_ins = stand_in_ids(survey, self._full_id, planning.results)
        self._attached = {name: surveyed(reader) for name, reader in source.attached.items()}
        self._first_notes += [note for each in self._attached.values() for note in each.notes]

        self.record_count, attached_count = len(survey), sum(map(len, self._attached.values()))
        count = count_sections(len(survey), attached_count) if planning.is_divisible else 1
        index = SectionIndex(self._named_chunks(), "short_id", len(survey), count) if count > 1 else None
        only_record = next(self._named_chunks()) if len(survey) == 1 else None
        self._records = Sections(self._named_chunks(), "short_id", index, source.reader.scratch)
        self._attachments = {
            name: Sections(with_owners_ids(each, only_record), ITEM_ID, index, source.reader.scratch)
            for name, each in self._attached.items()
        }
        self._numbers = self._records.numbers
        self.section_count = len(self._numbers)

    @property
    def files(self) -> Sequence[File]:
        return self._survey.reader.files

    @property
    def notes(self) -> Sequence[str]:
        return [*self._first_notes, *self._notes]

    def section(self, number: int) -> RecordSection:
        survey, schema = self._survey, self._survey.reader.schema
        records, attached = self._records.pop(self._numbers[number]), {}
        records = records.with_columns(stamp=_stamps(survey, records))
        if schema.has_parts:
            records, parts = gather_parts(records)
            records, attached[PARTS] = _including(records, survey, parts, 0), _Attached(survey, parts)
        else:
            records = settle_repeats(survey, records, self._notes)
        for name, other in self._attached.items():
            rows = self._attachments[name].pop(self._numbers[number])
            matched = match_attachments(other.reader, rows, records, self._notes)
            records = _including(records, other, matched, _SMALLEST_ATTACHMENT_BYTES)
            attached[name] = _Attached(other, matched)
        items = records.filter(pl.col("records") > 0).drop("short_id", *kept_names(self._id_columns, schema.key))
        return RecordSection(survey, attached, items.rename({ITEM_ID: self._key}), records[RECORD].to_numpy())

    def _named_chunks(self) -> Iterator[pl.DataFrame]:
        """`short_id` is what attached records call an item: its own id, or else its file's stem."""
        for chunk in self._survey.chunks():
            named = chunk.with_columns(
                self._full_id.alias(ITEM_ID), short_id=ITEM_ID, has_own_id=pl.col(ITEM_ID).is_not_null()
            )
            yield named.update(self._stand_ins, on=RECORD) if chunk[ITEM_ID].has_nulls() else named


@dataclass(frozen=True)
class _Attached:
    survey: Survey
    rows: pl.DataFrame  # those that have an item; `owner` is its place among the section's records

    def batches(self, numbers: np.ndarray, batch_of_record: np.ndarray, count: int) -> Iterator[list[Share]]:
        batch_of = batch_of_record[self.rows["owner"].to_numpy()]
        rows, paths = self.rows.filter(batch_of != NO_BATCH), pl.Series(self.survey.reader.names, dtype=pl.Categorical)
        labels = {
            RECORD: rows[RECORD],
            OWNER: numbers[rows["owner"].to_numpy()],
            SOURCE: paths.gather(rows["source"]),
            LINE: rows["line"],
            ROW: rows["row"],
        }
        return into_batches(self.survey, pl.DataFrame(labels), batch_of[batch_of != NO_BATCH], count)


@dataclass(frozen=True)
class RecordSection:
    survey: Survey
    attached: Mapping[str, _Attached]
    items: pl.DataFrame
    numbers: np.ndarray  # of all its records, in order

    def cut(self, items: pl.DataFrame, most_items: int, added_bytes: np.ndarray | int = 0) -> np.ndarray:
        return cut_into_batches(items["size"].to_numpy() + added_bytes, BATCH_BYTES, most_items)

    def batches(self, items: pl.DataFrame, cuts: np.ndarray) -> Iterator[PlannedBatch]:
        """`turn` is each item's place among these items. Within a batch, they come in the order of their records."""
        places, count = self.numbers.searchsorted(items[RECORD].to_numpy()), int(cuts[-1]) + 1
        batch_of, turn_of = np.full((2, len(self.numbers)), NO_BATCH, np.int32)
        batch_of[places], turn_of[places] = cuts, np.arange(len(places))
        is_wanted, names = batch_of != NO_BATCH, pl.Series(self.survey.reader.names)

        streams = {name: each.batches(self.numbers, batch_of, count) for name, each in self.attached.items()}
        whole = into_batches(self.survey, pl.DataFrame({RECORD: self.numbers[is_wanted]}), batch_of[is_wanted], count)
        for batch in range(count):
            if PARTS in streams:
                own, turns = [], np.flatnonzero(cuts == batch)
            else:
                own = next(whole)
                turns = turn_of[self.numbers.searchsorted(np.concatenate([share.labels[RECORD] for share in own]))]
            rows = items[turns].with_columns(turn=turns)
            partitions = (column.gather(rows["source"]) for column in self.survey.reader.partitions)
            rows = rows.with_columns(*partitions, source=names.gather(rows["source"]))
            rows = rows.rename({"line": "source_line", "row": "source_row"}).drop("size")
            yield PlannedBatch(rows, own, {name: next(stream) for name, stream in streams.items()})


def _including(records: pl.DataFrame, survey: Survey, attached: pl.DataFrame, least_bytes: int) -> pl.DataFrame:
    """Make each record's size and stamp cover what is attached to it."""
    owners, stamps = attached["owner"].to_numpy(), _stamps(survey, attached)
    sizes = np.zeros(len(records), np.int64)
    np.add.at(sizes, owners, attached["size"].clip(least_bytes).cast(pl.Int64).to_numpy())
    sums = pl.Series("attached", sum_by(owners, stamps.fill_null(0).to_numpy(), len(records)))
    theirs = pl.lit(sums.scatter(attached["owner"].filter(stamps.is_null()).unique(), None))
    # Hashed as a pair, since a record that holds its own attachments has the same stamp twice.
    stamp = pl.when(pl.col("stamp").is_not_null(), theirs.is_not_null()).then(pl.struct("stamp", theirs).hash())
    return records.with_columns(pl.col("size") + sizes, stamp=stamp)


def _stamps(survey: Survey, records: pl.DataFrame) -> pl.Series:
    """For each record, a number that changes when the record may have. Null if there is no telling."""
    return survey.versions.gather(records["source"]) ^ records["row"].hash()
