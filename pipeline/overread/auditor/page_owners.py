"""Find the classification that each page record belongs to."""

import polars as pl

from overread.auditor.ids import with_partitions
from overread.errors import InputError
from overread.inputs.form import KEPT, RECORD
from overread.inputs.reader import Reader


def match_pages(pages: Reader, survey: pl.DataFrame, records: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The surveyed pages with `owner`, the record number of their classification if they have one."""
    survey = _with_ids(pages, with_partitions(survey, pages), records)
    nameless = survey.filter(pl.col("doc_id").is_null())
    if len(nameless) == len(survey):
        raise InputError(f"{pages.names[0]}: the pages have no doc_id, so they cannot be matched to classifications")
    columns = [name for name in survey.columns if name.startswith(KEPT)]
    owners = records.filter(pl.col("records") > 0).select(*columns, "has_own_id", doc_id="short_id", owner=RECORD)
    survey = _with_owners(survey, owners, columns)

    notes = []
    if len(nameless):
        notes.append(
            f"{len(nameless):,} page record(s) are unreadable or have no doc_id, first {pages.place(nameless)}"
        )
    if len(shared := survey.filter("is_ambiguous")):
        notes.append(
            f"Pages of {shared['doc_id'].n_unique():,} doc_id(s) fit several classifications and were given to none, "
            f"first {pages.place(shared)}; tell them apart by id_columns that the pages have too"
        )
    if len(strays := survey.filter(pl.col("is_ambiguous").is_null(), pl.col("doc_id").is_not_null())):
        count = strays.select("doc_id", *columns).n_unique()
        notes.append(f"Pages of {count:,} document(s) match no classification's doc_id, first {pages.place(strays)}")
        unpadded = pl.col("doc_id").str.strip_chars_start("0").alias("unpadded")
        without_pages = owners.join(survey, on="owner", how="anti").select("doc_id", unpadded)
        alike = strays.select("doc_id", unpadded).unique().join(without_pages, on="unpadded")
        if (alike["doc_id"] != alike["doc_id_right"]).any():
            notes.append(
                "Some of those ids differ only in leading zeros, which are lost when an id is saved as a number"
            )
    return survey.drop("doc_id", "is_ambiguous", *columns), notes


def _with_ids(pages: Reader, survey: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    ids = survey["doc_id"]
    if len(records) == 1 and ids.n_unique() == 1 and (not records["has_own_id"][0] or ids.has_nulls()):  # a pair
        return survey.with_columns(doc_id=pl.lit(records["short_id"][0]))
    if not ids.has_nulls():
        return survey
    # A bundle alone in its file goes by the file's name. Any other page record must say whose it is.
    stem = pl.when(pl.len().over("source") == 1).then(pl.lit(pages.stems).gather("source"))
    return survey.with_columns(pl.col("doc_id").fill_null(stem))


def _with_owners(survey: pl.DataFrame, owners: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Each page record is matched by its doc_id and by whichever of the id columns it has."""
    if not columns:
        return survey.join(_sole_owners(owners, ["doc_id"]), on="doc_id", how="left", maintain_order="left")
    matched = []
    for _, alike in survey.with_row_index(RECORD).group_by(pl.col(columns).is_null().name.suffix(" is absent")):
        keys = ["doc_id", *(name for name in columns if alike[name].count())]
        matched.append(alike.join(_sole_owners(owners, keys), on=keys, how="left"))
    return pl.concat(matched).sort(RECORD).drop(RECORD)


def _sole_owners(owners: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """One row for each value of the keys. Its `owner` is null if several classifications have that value."""
    if not owners["has_own_id"].all():  # a record's own id beats a file's stem
        owners = owners.filter(pl.col("has_own_id") | ~pl.col("has_own_id").any().over(keys))
    owners = owners.with_columns(is_ambiguous=owners.select(keys).is_duplicated())
    sole = owners.select(*keys, "is_ambiguous", owner=pl.when(~pl.col("is_ambiguous")).then("owner"))
    return sole.unique(keys) if sole["is_ambiguous"].any() else sole
