"""Find the item that each attached record, such as a page, belongs to."""

from collections.abc import Iterator

import polars as pl

from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, KEPT, RECORD
from overread.core.inputs.survey import Survey
from overread.core.items.notes import Notes
from overread.errors import InputError


def with_owners_ids(survey: Survey, only_record: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
    """The survey's chunks, with the `short_id` that each record asks for. `only_record` is of an input of just one."""
    reader, own_id = survey.reader, pl.col(ITEM_ID)
    # A record alone in its file goes by the file's name. Any other must say whose it is.
    stems = reader.stems.set(pl.Series(survey.counts != 1), None)
    ids = own_id.fill_null(pl.lit(stems).gather("source"))
    if only_record is not None and _is_pair(only_record, survey):
        ids = pl.lit(only_record["short_id"][0])
    has_any = False
    for chunk in survey.chunks():
        named = chunk.with_columns(ids.alias(ITEM_ID))
        has_any |= named[ITEM_ID].count() > 0
        yield named
    if not has_any:
        noun, key = reader.schema.noun, reader.schema.key
        raise InputError(f"{reader.names[0]}: the {noun} have no {key}, so they cannot be matched to the input")


def _is_pair(record: pl.DataFrame, survey: Survey) -> bool:
    """One record and one item's attachments belong together, unless their ids say otherwise."""
    ids = pl.concat(chunk[ITEM_ID].unique().head(2) for chunk in survey.chunks())
    return ids.n_unique() == 1 and (not record["has_own_id"][0] or ids.has_nulls())


def match_attachments(reader: Reader, rows: pl.DataFrame, records: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    """The surveyed rows that belong to an item, with `owner`, its place among the records."""
    noun, key = reader.schema.noun, reader.schema.key
    columns = [name for name in rows.columns if name.startswith(KEPT)]
    owners = records.select(*columns, "has_own_id", item_id="short_id", owner=pl.int_range(pl.len(), dtype=pl.Int32))
    owners = owners.filter(records["records"] > 0)
    rows = _with_owners(rows, owners, columns)

    if len(nameless := rows.filter(pl.col(ITEM_ID).is_null())):
        remark = f"$count record(s) of {noun} are unreadable or have no {key}, first $first"
        notes.add(remark, len(nameless), reader.place(nameless))
    if len(shared := rows.filter("is_ambiguous")):
        remark = (
            f"{noun.title()} of $count {key}(s) fit several items and were given to none, "
            f"first $first; tell them apart by id_columns that the {noun} have too"
        )
        notes.add(remark, shared[ITEM_ID].n_unique(), reader.place(shared))
    if len(strays := rows.filter(pl.col("is_ambiguous").is_null(), pl.col(ITEM_ID).is_not_null())):
        remark = f"{noun.title()} of $count {key}(s) match nothing in the input, first $first"
        notes.add(remark, strays.select(ITEM_ID, *columns).n_unique(), reader.place(strays))
        unpadded = pl.col(ITEM_ID).str.strip_chars_start("0").alias("unpadded")
        unmatched = owners.join(rows, on="owner", how="anti").select(ITEM_ID, unpadded)
        alike = strays.select(ITEM_ID, unpadded).unique().join(unmatched, on="unpadded")
        if (alike[ITEM_ID] != alike[f"{ITEM_ID}_right"]).any():
            notes.add("Some of those ids differ only in leading zeros, which are lost when an id is saved as a number")
    return rows.drop(ITEM_ID, "is_ambiguous", *columns).drop_nulls("owner")


def _with_owners(rows: pl.DataFrame, owners: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each record is matched by its id and by whichever of the id columns it has."""
    if not columns or rows.is_empty():
        return rows.join(_sole_owners(owners, [ITEM_ID]), on=ITEM_ID, how="left", maintain_order="left")
    matched = []
    for _, alike in rows.group_by(pl.col(columns).is_null().name.suffix(" is absent")):
        keys = [ITEM_ID, *(name for name in columns if alike[name].count())]
        matched.append(alike.join(_sole_owners(owners, keys), on=keys, how="left"))
    return pl.concat(matched).sort(RECORD)


def _sole_owners(owners: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """One row for each value of the keys. Its `owner` is null if several items have that value."""
    if not owners["has_own_id"].all():  # a record's own id beats a file's stem
        owners = owners.filter(pl.col("has_own_id") | ~pl.col("has_own_id").any().over(keys))
    owners = owners.with_columns(is_ambiguous=owners.select(keys).is_duplicated())
    sole = owners.select(*keys, "is_ambiguous", owner=pl.when(~pl.col("is_ambiguous")).then("owner"))
    return sole.unique(keys) if sole["is_ambiguous"].any() else sole
