"""Ids for records that have none, such as broken lines.

A stand-in id is a name for the file, and in a file of many also `:LINE`, here called its ending. The name is the
file's stem, unless that would take the place of another record.
"""

import hashlib
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import PurePath

import numpy as np
import polars as pl

from overread.core.inputs.files import File
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, KEPT, RECORD
from overread.core.inputs.survey import Survey, in_order
from overread.core.items.stored import StoredResults


def nameless_records(survey: Survey) -> pl.DataFrame:
    """The RECORD, `source` and `ending` of each. Rows are counted where lines do not tell a file's records apart."""
    nameless = in_order(chunk.filter(pl.col(ITEM_ID).is_null()) for chunk in survey.chunks())
    if nameless.is_empty():
        return nameless.select(RECORD, "source", ending=pl.lit(""))
    records = pl.Series(survey.counts).gather(nameless["source"])
    lines = pl.Series(_distinct_lines(survey)).gather(nameless["source"])
    number = pl.when(lines == records).then("line").otherwise("row")
    ending = pl.when(records == 1).then(pl.lit("")).otherwise(pl.format(":{}", number))
    return nameless.select(RECORD, "source", ending=ending)


def _distinct_lines(survey: Survey) -> np.ndarray:
    """For each source, on how many lines a record starts."""
    line, counts = pl.col("line").drop_nulls(), np.zeros_like(survey.counts)
    stretches = pl.concat(
        chunk.group_by("source").agg(first=line.min(), last=line.max(), lines=line.n_unique())
        for chunk in survey.chunks()
    )
    counted_twice = (pl.col("first") == pl.col("last").shift()).sum()
    totals = stretches.group_by("source").agg(pl.sum("lines") - counted_twice)
    counts[totals["source"]] = totals["lines"]
    return counts


def stored_ending(key: str = ITEM_ID) -> pl.Expr:
    """Of each stored row that has a stand-in id."""
    last = pl.col(key).str.extract(r"(:\d+)$")
    is_its_place = (last == pl.format(":{}", "source_line")) | (last == pl.format(":{}", "source_row"))
    return pl.when(is_its_place).then(last).otherwise(pl.lit(""))


def stand_in_ids(survey: Survey, own_id: pl.Expr, stored: StoredResults) -> pl.DataFrame:
    """For each RECORD that has no id: its ITEM_ID, and as `short_id` the one that the stem would give."""
    reader, nameless = survey.reader, nameless_records(survey)
    if nameless.is_empty():
        return pl.DataFrame()
    _name_frames(survey, nameless["source"].unique())
    nameless = nameless.with_columns(
        path=pl.Series(reader.names).gather(nameless["source"]),
        short_id=reader.stems.gather(nameless["source"]) + nameless["ending"],
    )

    def own_among(ids: pl.Series) -> pl.Series:
        own = (chunk.select(own_id.alias(ITEM_ID)) for chunk in survey.chunks())
        return pl.concat(each.join(ids.to_frame(ITEM_ID), on=ITEM_ID, how="semi") for each in own).to_series()

    return _choose_ids(nameless, reader, own_among, stored)


def _choose_ids(
    nameless: pl.DataFrame, reader: Reader, own_among: Callable[[pl.Series], pl.Series], stored: StoredResults
) -> pl.DataFrame:
    """In each round, every file that has no name yet tries its next one."""
    name = pl.col(ITEM_ID).str.strip_suffix(stored_ending())
    is_numbered = pl.col("ending") != ""
    in_store = stored.nameless().select(path="source", name=name, is_numbered=stored_ending() != "")
    in_use = in_store = in_store.unique(maintain_order=True)
    paths = nameless["path"].unique(maintain_order=True)
    stems = dict(zip(reader.names, reader.stems, strict=True))
    further = {path: _names(path, stems[path]) for path in paths}

    chosen, taken = [], pl.Series(ITEM_ID, dtype=pl.String)
    tried = in_store.select("path", "name").unique("path", keep="last")
    for is_first_round in (round_number == 0 for round_number in count()):
        rows = nameless.join(tried, on="path", maintain_order="left")
        rows = rows.with_columns(item_id=pl.col("name") + pl.col("ending"), is_numbered=is_numbered)
        clashing = _with_taken_ids(rows, pl.concat([taken, own_among(rows[ITEM_ID])]), stored)
        if not is_first_round:  # earlier versions let files share a name, and those keep it while their lines differ
            clashing = pl.concat([clashing, _with_taken_names(rows, in_use)])
        rows = rows.filter(~pl.col("path").is_in(clashing.implode()))
        chosen.append(rows.select(RECORD, ITEM_ID, "short_id"))
        taken, in_use = pl.concat([taken, rows[ITEM_ID]]), pl.concat([in_use, rows.select(in_use.columns).unique()])
        nameless = nameless.join(rows, on=RECORD, how="anti", maintain_order="left")
        if nameless.is_empty():
            break
        paths = nameless["path"].unique()
        tried = pl.DataFrame({"path": paths, "name": [next(further[path]) for path in paths]})
    return pl.concat(chosen)


def _with_taken_ids(rows: pl.DataFrame, taken: pl.Series, stored: StoredResults) -> pl.Series:
    """The files in which a record would get the id of another, of this run or in the store."""
    held = rows.join(stored.holders(rows[ITEM_ID]), on=ITEM_ID, suffix="_stored")
    # A file of one record stands for that record, even if it has been damaged and has lost its id.
    is_itself = (pl.col("path") == pl.col("source_stored")) & ~(pl.col("has_own_id") & pl.col("is_numbered"))
    in_run = rows.filter(pl.col(ITEM_ID).is_in(taken.implode()) | ~pl.col(ITEM_ID).is_first_distinct())
    return pl.concat([held.filter(~is_itself)["path"], in_run["path"]])


def _with_taken_names(rows: pl.DataFrame, in_use: pl.DataFrame) -> pl.Series:
    """The files that would share a name with another. Their ids might differ tonight, and clash tomorrow."""
    files, same_name = rows.select(in_use.columns).unique(maintain_order=True), ["name", "is_numbered"]
    others = files.join(in_use, on=same_name).filter(pl.col("path") != pl.col("path_right"))
    return pl.concat([others["path"], files.filter(~pl.struct(same_name).is_first_distinct())["path"]])


def _names(path: str, stem: str) -> Iterator[str]:
    """`out`, `tue/out.jsonl`, `runs/tue/out.jsonl` and so on, without end."""
    yield stem
    parts = PurePath(path).parts
    yield from ("/".join(parts[-depth:]) for depth in range(2, len(parts)))
    yield path
    yield from (f"{path}#{number}" for number in count(2))


def _name_frames(survey: Survey, sources: pl.Series) -> None:
    """A frame has no path, so its content must tell it from other frames."""
    reader = survey.reader
    for source in (source for source in sources if not isinstance(reader.sources[source], File)):
        contents, kept = hashlib.sha256(), hashlib.sha256()
        for table in survey.stream(survey.numbers_of(source)):
            contents.update(reader.schema.digest(table)["record_hash"].to_numpy().tobytes())
            scalars = table.select(
                [name for name in table.column_names if name.startswith(KEPT) or name == reader.schema.key]
            )
            kept.update(pl.DataFrame(scalars).write_ndjson().encode())
        name = f"frame-{hashlib.sha256(contents.digest() + kept.digest()).hexdigest()[:12]}"
        twins = sum(other.startswith(name) for other in reader.frame_names.values())
        reader.frame_names[source] = f"{name}-{twins + 1}" if twins else name
