"""An id that comes more than once: identical records count once, and otherwise the latest timestamp must decide."""

import numpy as np
import polars as pl

from overread.core.batch import kept_columns
from overread.core.inputs.schema import ITEM_ID, RECORD
from overread.core.inputs.survey import Survey
from overread.core.items.notes import Notes
from overread.core.items.replacements import sites
from overread.core.items.timestamps import seconds

_PLACES_NAMED = 5


def settle_repeats(survey: Survey, records: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """Add `records`, how many input records each one stands for, and `conflict`, which describes an unsettled id."""
    records = records.with_columns(records=pl.lit(1, pl.Int32), conflict=pl.lit(None, pl.String))
    hashes = np.sort(records[ITEM_ID].hash().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return records

    reader, repeated = survey.reader, records[ITEM_ID].is_duplicated().to_numpy()
    versions = _with_contents(survey, records.drop("records", "conflict").with_row_index("at").filter(repeated))
    is_dated = pl.col("moment").is_not_null().all().over(ITEM_ID)
    is_contender = ~is_dated | (pl.col("moment") == pl.col("moment").max().over(ITEM_ID))
    place = pl.format("{} {}", pl.lit(pl.Series(reader.names)).gather("source"), reader.position())
    settled = (
        versions.with_columns(records=pl.len().over(ITEM_ID).cast(pl.Int32), is_dated=is_dated, place=place)
        .filter(is_contender)
        .group_by(ITEM_ID)
        .agg(
            pl.col("at", "records", "is_dated").last(),
            versions=pl.col("digest").n_unique(),
            places=pl.col("place").head(_PLACES_NAMED).str.join("; "),
        )
    )
    reason = pl.when("is_dated").then(pl.lit("the same timestamp")).otherwise(pl.lit("no ISO 8601 timestamp on each"))
    conflict = pl.format("{} differing records, with {} to choose by: {}", "versions", reason, "places")
    settled = settled.with_columns(conflict=pl.when(pl.col("versions") > 1).then(conflict))

    counts = pl.Series(~repeated).cast(pl.Int32).scatter(settled["at"], settled["records"])
    records = records.with_columns(
        records=counts, conflict=records["conflict"].scatter(settled["at"], settled["conflict"])
    )
    # What stands for a repeated id depends on all its records.
    together = pl.when(pl.col("stamp").is_not_null().all()).then(pl.col("stamp").hash().bitwise_xor()).over(ITEM_ID)
    stamps = records["stamp"].scatter(versions["at"], versions.select(together).to_series())
    notes.add("$count record(s) repeat an id, and are counted under it", len(versions) - len(settled))
    if len(shared := versions.filter(pl.col("site").drop_nulls().n_unique().over(ITEM_ID) > 1)):
        remark = "$count id(s) come from more than one site, first $first; if those are different items, set id_columns"
        notes.add(remark, shared[ITEM_ID].n_unique(), reader.place(shared))
    return records.with_columns(stamp=stamps)


def gather_parts(records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Where the records with one id are parts of one item, the first stands for it. `owner` is that one's place."""
    owners = records.with_row_index("at").select(pl.col("at").min().over(ITEM_ID)).to_series()
    counts = np.bincount(owners.to_numpy(), minlength=len(records)).astype(np.int32)
    parts = records.select(RECORD, "source", "line", "row", "size", owner=owners)
    return records.with_columns(records=counts, conflict=pl.lit(None, pl.String)), parts


def _with_contents(survey: Survey, records: pl.DataFrame) -> pl.DataFrame:
    """Each one's `digest`, the `moment` of its timestamp, and its `site`."""
    contents, wanted, reader = [], records[RECORD].to_numpy(), survey.reader
    for table in survey.stream(wanted):
        numbers = pl.Series(RECORD, table[RECORD])
        own, sources = kept_columns([table]), records["source"].gather(wanted.searchsorted(numbers.to_numpy()))
        rows = own.with_columns(each.gather(sources) for each in reader.partitions if each.name not in own.columns)
        site = pl.coalesce(*sites(rows), pl.lit(None, pl.String))
        digest = reader.schema.digest(table)["record_hash"]
        contents.append(rows.select(numbers, digest=digest, moment=seconds(rows), site=site))
    return records.join(pl.concat(contents), on=RECORD, maintain_order="left")
