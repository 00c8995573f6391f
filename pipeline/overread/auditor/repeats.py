"""An id that comes more than once: identical records count once, and otherwise the latest timestamp must decide."""

import numpy as np
import polars as pl

from overread.auditor.digest import digest
from overread.auditor.flat import flatten
from overread.auditor.replacements import sites
from overread.auditor.timestamps import seconds
from overread.inputs.form import RECORD
from overread.inputs.reader import Reader

_PLACES_NAMED = 5


def settle_repeats(reader: Reader, records: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Add `records`, how many input records each one stands for, and `conflict`, which describes an unsettled id."""
    records = records.with_columns(records=pl.lit(1, pl.Int32), conflict=pl.lit(None, pl.String))
    hashes = np.sort(records["doc_id"].hash().to_numpy())
    if (hashes[1:] != hashes[:-1]).all():
        return records, []

    repeated = records["doc_id"].is_duplicated().to_numpy()
    versions = records.drop("records", "conflict").join(
        _versions(reader, records, repeated), on=RECORD, maintain_order="left"
    )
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
    notes = [f"{repeated.sum() - len(settled):,} record(s) repeat an id, and are counted under it"]
    if len(shared := versions.filter(pl.col("site").drop_nulls().n_unique().over("doc_id") > 1)):
        notes.append(
            f"{shared['doc_id'].n_unique():,} id(s) come from more than one site, first {reader.place(shared)}; "
            "if those are different documents, set id_columns"
        )
    return records.with_columns(stamp=stamps), notes


def _versions(reader: Reader, records: pl.DataFrame, wanted: np.ndarray) -> pl.DataFrame:
    versions, partitions = [], reader.partitions()
    for table in reader.stream(wanted):
        if len(table := table.filter(wanted[table[RECORD].to_numpy()])):
            flat, numbers = flatten([table]), pl.Series(RECORD, table[RECORD])
            own, sources = flat.documents, records["source"].gather(numbers)
            rows = own.with_columns(values.gather(sources) for values in partitions if values.name not in own.columns)
            site = pl.coalesce(*sites(rows), pl.lit(None, pl.String))
            versions.append(rows.select(numbers, digest=digest(flat)["record_hash"], moment=seconds(rows), site=site))
    return pl.concat(versions)
