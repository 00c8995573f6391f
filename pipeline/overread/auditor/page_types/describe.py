"""Add what the page model makes of a batch's pages."""

from dataclasses import replace

import numpy as np
import polars as pl

from overread.auditor.page_types.counters import read_counters, starts_by_counters
from overread.auditor.page_types.model import PageModel
from overread.auditor.page_types.patients import other_patients
from overread.auditor.page_types.runs import SegmentPages, TypedPages, find_runs
from overread.auditor.pages.cues import CueReader
from overread.auditor.pages.page_index import PageIndex
from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.derive import any_of
from overread.auditor.types import DocumentTypes
from overread.core.inputs.schema import squeezed

MOST_FROM_FIRST_WORDS, FROM_A_COUNTER = 3.0, 4.0  # in log odds that a document starts
PLAIN_MARGIN = 2.0  # by which a segment's pages must prefer its label to bear it out


def columns_of_types(types: DocumentTypes, model: PageModel) -> np.ndarray:
    """For each declared type, the model's type of that name or of one that it is `like`. -1 if there is none."""
    columns = {squeezed(name): column for column, name in enumerate(model.calibration.types)}

    def column(name: str) -> int:
        names = [name, *(kind.like for kind in types.lineage(name) if kind.like)]
        return next((columns[squeezed(each)] for each in names if squeezed(each) in columns), -1)

    return np.array([column(name) for name in types.names])


def describe_split(
    batch: BatchTables, read: pl.DataFrame, index: PageIndex, model: PageModel, cues: CueReader
) -> BatchTables:
    """`read` has the pages that could be read."""
    read = read.hstack(read_counters(read)).with_columns(
        is_next_page=(pl.col("doc").diff() == 0) & (pl.col("page_num").diff() == 1),
        counts_packet=(pl.col("count") == pl.col("page_num"))
        & (pl.col("of") == batch.items["total_pages"].gather(read["doc"])),
    )
    pages = _typed(batch, read, index, model)
    members = SegmentPages(batch, pages)
    runs = find_runs(batch, pages, members, model, cues)

    against_label = runs.filter(kind="whole").select("segment", pages_read_as="document_type", pages_words="words")
    own_margin = -members.totals().max(axis=1) / np.sqrt(np.maximum(members.counts, 1))
    has_one_rival = (members.counts > 0) & np.isfinite(own_margin)
    segments = batch.segments.join(against_label, on="segment", how="left", maintain_order="left").with_columns(
        pages_agree=members.agree(),
        pages_bear_out=members.agree() & has_one_rival & members.claims_one_type & (own_margin >= PLAIN_MARGIN),
        holds_other_documents=any_of(
            runs["segment"].to_numpy(), runs["kind"].is_in(["inside", "early", "late"]).to_numpy(), len(batch.segments)
        ),
        continues_previous=_continues_previous(batch, read),
    )
    patients = batch.items.select("doc").join(other_patients(read), on="doc", how="left", maintain_order="left")
    batch = batch.with_columns(
        other_patient_page=patients["page_num"],
        first_patient_page=patients["first_seen_on"],
        other_patient_differs_in=patients["differs_in"],
    )
    return replace(batch, segments=segments, type_runs=runs, page_types=_page_types(batch, read, pages))


def _typed(batch: BatchTables, read: pl.DataFrame, index: PageIndex, model: PageModel) -> TypedPages:
    scores, starts_by_words = model.score(index.text)
    column_of_type = columns_of_types(batch.types, model)
    scores[:, ~np.isin(np.arange(scores.shape[1]), column_of_type)] = -np.inf
    # A counter that runs through the whole packet says nothing of the documents in it.
    own_counters = read.with_columns(pl.when(~pl.col("counts_packet")).then(pl.col("count", "of")))
    by_counters = own_counters.select(starts_by_counters(pl.col("is_next_page"))).to_series().to_numpy()
    starts = np.clip(starts_by_words, -MOST_FROM_FIRST_WORDS, MOST_FROM_FIRST_WORDS) + FROM_A_COUNTER * by_counters
    return TypedPages(index, scores, starts, column_of_type)


def _continues_previous(batch: BatchTables, read: pl.DataFrame) -> pl.Series:
    """Whether each segment's first page counts on from the last page of the segment before."""
    counts_on = pl.col("is_next_page") & (pl.col("count").diff() == 1) & (pl.col("of").diff() == 0)
    goes_on = read.select("doc", "counts_packet", start_page="page_num", counts_on=counts_on)
    segments = batch.segments.join(goes_on, on=["doc", "start_page"], how="left", maintain_order="left")
    follows = (pl.col("doc").diff() == 0) & (pl.col("start_page") == pl.col("end_page").shift() + 1)
    label = pl.col("dominant_type").to_physical()
    has_one_label = label.min().over("doc") == label.max().over("doc")
    is_cut = follows & pl.col("counts_on") & (~pl.col("counts_packet") | has_one_label)
    return segments.select(is_cut.fill_null(False)).to_series()


def _page_types(batch: BatchTables, read: pl.DataFrame, pages: TypedPages) -> pl.DataFrame:
    if (pages.column_of_type < 0).all():
        return batch.page_types
    odds = np.exp(pages.scores - pages.scores.max(axis=1, keepdims=True))
    return read.select(
        "doc",
        "page_num",
        document_type=batch.types.labels(pages.type_of_column(pages.scores.argmax(axis=1))).cast(pl.String),
        probability=(1 / odds.sum(axis=1)).astype(float).round(3),
        first_page_probability=(1 / (1 + np.exp(-pages.starts))).astype(float).round(3),
    )
