"""An id that comes more than once: identical records count once, and otherwise the latest timestamp must decide."""

import numpy as np
import polars as pl
import pyarrow as pa

from overread import engine
from overread.auditor.digest import digest
from overread.auditor.flat import flatten
from overread.inputs.form import KEPT, RECORD
from overread.inputs.reader import Reader

_PLACES_NAMED = 5
_TIMESTAMP = f"{KEPT}timestamp"


def settle_repeats(reader: Reader, records: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Add `records`, how many input records each one stands for, and `conflict`, which describes an unsettled id."""
    records = records.with_columns(records=pl.lit(1, pl.Int32), conflict=pl.lit(None, pl.String))
    hashes = np.sort(records["doc_id"].hash().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return records, []

    repeated = records["doc_id"].is_duplicated().to_numpy()
    versions = records.drop("records", "conflict").join(_versions(reader, repeated), on=RECORD, maintain_order="left")
    is_dated = pl.col("moment").is_not_null().all().over("doc_id")
    is_contender = ~is_dated | (pl.col("moment") == pl.col("moment").max().over("doc_id"))
    place = pl.format("{} {}", pl.lit(pl.Series(reader.names)).gather("source"), reader.position())
    settled = (
        versions.with_columns(records=pl.len().over("doc_id").cast(pl.Int32), is_dated=is_dated, place=place)
        .filter(is_contender)
        .group_by("doc_id")
        .agg(
            pl.col(RECORD, "records", "is_dated").last(),
            versions=pl.col("digest").n_unique(),
            places=pl.col("place").head(_PLACES_NAMED).str.join("; "),
        )
    )
    reason = pl.when("is_dated").then(pl.lit("the same timestamp")).otherwise(pl.lit("no ISO 8601 timestamp on each"))
    conflict = pl.format("{} differing records, with {} to choose by: {}", "versions", reason, "places")
    settled = settled.with_columns(conflict=pl.when(pl.col("versions") > 1).then(conflict))

    counts = pl.Series(~repeated).cast(pl.Int32).scatter(settled[RECORD], settled["records"])
    records = records.with_columns(
        records=counts, conflict=records["conflict"].scatter(settled[RECORD], settled["conflict"])
    )
    # What stands for a repeated id depends on all its records.
    together = pl.when(pl.col("stamp").is_not_null().all()).then(pl.col("stamp").hash().bitwise_xor()).over("doc_id")
    stamps = records["stamp"].scatter(versions[RECORD], versions.select(together).to_series())
    return records.with_columns(stamp=stamps), [
        f"{repeated.sum() - len(settled):,} record(s) repeat an id, and are counted under it"
    ]


def _versions(reader: Reader, wanted: np.ndarray) -> pl.DataFrame:
    versions = []
    with engine.connect(threads=1) as database:
        for table in reader.stream(wanted):
            if len(table := table.filter(wanted[table[RECORD].to_numpy()])):
                stamps = table[_TIMESTAMP] if _TIMESTAMP in table.column_names else pa.nulls(len(table), pa.string())
                database.register("stamps", pa.table({"stamp": stamps}))
                moments = engine.fetch(database, _MOMENT).column(0)
                versions.append(
                    pl.DataFrame({RECORD: table[RECORD], "digest": digest(flatten([table])), "moment": moments})
                )
    return pl.concat(versions)


# Seconds since 1970. A number too large to be that is in milliseconds or finer.
_MOMENT = """
select coalesce(
    case when number < 1e11 then number when number < 1e14 then number / 1e3
         when number < 1e17 then number / 1e6 else number / 1e9 end,
    epoch(try_cast(text as timestamptz)))
from (select stamp::varchar as text, try_cast(text as double) as number from stamps)
"""
