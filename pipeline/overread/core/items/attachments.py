"""Find the item that each attached record, such as a page, belongs to."""

import polars as pl

from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, KEPT, RECORD
from overread.core.items.ids import with_partitions
from overread.errors import InputError


def match_attachments(reader: Reader, survey: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The surveyed records with `owner`, the record number of their item if they have one."""
    survey = _with_ids(reader, with_partitions(survey, reader), records)
    noun, key = reader.schema.noun, reader.schema.key
    nameless = survey.filter(pl.col(ITEM_ID).is_null())
    if len(nameless) == len(survey):
        raise InputError(f"{reader.names[0]}: the {noun} have no {key}, so they cannot be matched to the input")
    columns = [name for name in survey.columns if name.startswith(KEPT)]
    owners = records.filter(pl.col("records") > 0).select(*columns, "has_own_id", item_id="short_id", owner=RECORD)
    survey = _with_owners(survey, owners, columns)

    notes = []
    if len(nameless):
        notes.append(
            f"{len(nameless):,} record(s) of {noun} are unreadable or have no {key}, first {reader.place(nameless)}"
        )
    if len(shared := survey.filter("is_ambiguous")):
        notes.append(
            f"{noun.title()} of {shared[ITEM_ID].n_unique():,} {key}(s) fit several items and were given to none, "
            f"first {reader.place(shared)}; tell them apart by id_columns that the {noun} have too"
        )
    if len(strays := survey.filter(pl.col("is_ambiguous").is_null(), pl.col(ITEM_ID).is_not_null())):
        count = strays.select(ITEM_ID, *columns).n_unique()
        notes.append(f"{noun.title()} of {count:,} {key}(s) match nothing in the input, first {reader.place(strays)}")
        unpadded = pl.col(ITEM_ID).str.strip_chars_start("0").alias("unpadded")
        unmatched = owners.join(survey, on="owner", how="anti").select(ITEM_ID, unpadded)
        alike = strays.select(ITEM_ID, unpadded).unique().join(unmatched, on="unpadded")
        if (alike[ITEM_ID] != alike[f"{ITEM_ID}_right"]).any():
            notes.append(
                "Some of those ids differ only in leading zeros, which are lost when an id is saved as a number"
            )
    return survey.drop(ITEM_ID, "is_ambiguous", *columns), notes


def _with_ids(reader: Reader, survey: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    ids = survey[ITEM_ID]
    if len(records) == 1 and ids.n_unique() == 1 and (not records["has_own_id"][0] or ids.has_nulls()):  # a pair
        return survey.with_columns(item_id=pl.lit(records["short_id"][0]))
    if not ids.has_nulls():
        return survey
    # A record alone in its file goes by the file's name. Any other must say whose it is.
    stem = pl.when(pl.len().over("source") == 1).then(pl.lit(reader.stems).gather("source"))
    return survey.with_columns(pl.col(ITEM_ID).fill_null(stem))


def _with_owners(survey: pl.DataFrame, owners: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each record is matched by its id and by whichever of the id columns it has."""
    if not columns:
        return survey.join(_sole_owners(owners, [ITEM_ID]), on=ITEM_ID, how="left", maintain_order="left")
    matched = []
    for _, alike in survey.with_row_index(RECORD).group_by(pl.col(columns).is_null().name.suffix(" is absent")):
        keys = [ITEM_ID, *(name for name in columns if alike[name].count())]
        matched.append(alike.join(_sole_owners(owners, keys), on=keys, how="left"))
    return pl.concat(matched).sort(RECORD).drop(RECORD)


def _sole_owners(owners: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """One row for each value of the keys. Its `owner` is null if several items have that value."""
    if not owners["has_own_id"].all():  # a record's own id beats a file's stem
        owners = owners.filter(pl.col("has_own_id") | ~pl.col("has_own_id").any().over(keys))
    owners = owners.with_columns(is_ambiguous=owners.select(keys).is_duplicated())
    sole = owners.select(*keys, "is_ambiguous", owner=pl.when(~pl.col("is_ambiguous")).then("owner"))
    return sole.unique(keys) if sole["is_ambiguous"].any() else sole
