"""Find audited records in their input files again, also where the files have moved."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, RECORD
from overread.core.inputs.survey import Survey
from overread.core.items.file_history import unchanged_since
from overread.core.items.ids import full_id
from overread.core.items.stand_ins import nameless_records, stored_ending
from overread.core.store.cache import Cache
from overread.core.threads import default_workers, map_ahead

_IS_SAME_RECORD = (pl.col("record_hash") == pl.col("record_hash_then")).fill_null(True)  # format 1 stored none


def still_in_place(reader: Reader, wanted: pl.DataFrame, cache: Cache) -> pl.DataFrame:
    """As `locate`, for the rows whose files are known not to have changed, and so need not be read."""
    files = (
        pl.DataFrame({"path": reader.names})
        .with_row_index("number")
        .join(unchanged_since(cache, reader.files), on="path")
    )
    in_place = wanted.join(files, left_on="source", right_on="path").filter(pl.col("run_id") >= pl.col("since"))
    return in_place.select("doc_id", "has_own_id", source="number", row="source_row")


def locate(reader: Reader, wanted: pl.DataFrame, audited_paths: pl.Series) -> pl.DataFrame:
    """For each wanted row of `audits` whose record is unchanged: its doc_id, and the record's `source` and `row`.

    `wanted` also has the `id_columns` of the run that made each row.
    """
    survey = Survey(reader)
    records = survey.frame().with_columns(doc_id=ITEM_ID, has_own_id=pl.col(ITEM_ID).is_not_null())
    groups = [(columns, rows) for (columns,), rows in wanted.group_by("id_columns")]
    is_wanted = [full_id(columns, "doc_id").is_in(rows["doc_id"].implode()) for columns, rows in groups]
    is_candidate = records.select(pl.any_horizontal(~pl.col("has_own_id"), *is_wanted)).to_series().to_numpy()
    hashes = np.zeros((len(records), 2), np.int64)

    def hashed(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        return table[RECORD].to_numpy(), reader.schema.digest(table)["content_hash", "record_hash"].to_numpy()

    for numbers, values in map_ahead(hashed, survey.stream(np.flatnonzero(is_candidate)), default_workers()):
        hashes[numbers] = values
    paths = pl.Series(reader.names).gather(records["source"])
    records = records.with_columns(content_hash=hashes[:, 0], record_hash=hashes[:, 1], path=paths)

    found: list[pl.DataFrame] = []
    if not records["has_own_id"].all():
        records = records.join(nameless_records(survey).drop("source"), on=RECORD, how="left", maintain_order="left")
        nameless = records.filter(~pl.col("has_own_id"))
        found += _by_place(nameless, wanted.filter(~pl.col("has_own_id")), audited_paths)
        # A record that has only lost its id is unchanged, and still stands under that id.
        short_id = pl.lit(reader.stems).gather("source") + pl.col("ending")
        records = records.with_columns(pl.col(ITEM_ID).fill_null(short_id))
    found += [_by_id(records, rows, columns) for columns, rows in groups]
    return pl.concat(rows.select("doc_id", "has_own_id", "source", "row") for rows in found).unique(
        "doc_id", keep="first"
    )


def _by_id(records: pl.DataFrame, wanted: pl.DataFrame, id_columns: Sequence[str]) -> pl.DataFrame:
    same = records.with_columns(doc_id=full_id(id_columns, "doc_id")).join(
        wanted, on=["doc_id", "content_hash"], suffix="_then"
    )
    is_the_one = (pl.col("path") == pl.col("source_then")) & (pl.col("row") == pl.col("source_row"))
    same = same.filter(pl.col("has_own_id") | pl.col("has_own_id_then"), _IS_SAME_RECORD)
    return same.sort(is_the_one, RECORD).unique("doc_id", keep="last")


def _by_place(records: pl.DataFrame, wanted: pl.DataFrame, audited_paths: pl.Series) -> Iterator[pl.DataFrame]:
    """Records with no id are known by line and content, in the file whose path ends most like the audited one."""
    records = records.drop("doc_id")
    wanted = wanted.select("doc_id", "content_hash", "record_hash", path="source", ending=stored_ending("doc_id"))
    folders = pl.col("path").str.split("/")
    deepest = wanted.select(folders.list.len().max()).item() or 0
    stem = folders.list.last().str.replace(r"\.\w+(\.gz)?$", "")
    tails = [folders.list.tail(depth).list.join("/") for depth in range(deepest, 0, -1)]
    for likeness in (pl.col("path"), *tails, stem, pl.lit("")):
        keys = ["likeness", "ending", "content_hash"]
        here, then = (
            rows.with_columns(likeness=likeness).filter(pl.struct(keys).is_unique()) for rows in (records, wanted)
        )
        yield (pairs := here.join(then, on=keys, suffix="_then").filter(_IS_SAME_RECORD))
        wanted = wanted.join(pairs, on="doc_id", how="anti")
        # A file that was itself audited is not another that has moved.
        records = records.join(pairs, on=RECORD, how="anti").filter(~pl.col("path").is_in(audited_paths.implode()))
