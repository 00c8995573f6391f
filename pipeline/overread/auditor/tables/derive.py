"""Values that follow from a classification. Each is computed here once: rules compare with it, repairs copy from it.

A segment's composition and a document's mixture are both a *listing* of types. Sums and maxima over them are scattered
into arrays by row number, which is ten times faster than a group-by.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.type_sets import TypeSets
from overread.auditor.types import EMBEDDED_RAW, LEVELS, PRESENCE, PRIMARY, codes
from overread.settings import Policy

PLACES = 6  # numbers are compared after rounding, or 0.99 would be more than 0.01 from 1


def derive(batch: BatchTables, policy: Policy) -> BatchTables:
    with np.errstate(all="ignore"):  # NaN and infinity are for `value_range` to report
        listings = _Listings(batch)
        segments = _segments(batch, listings)
        entries = _entries(batch, listings, segments)
        documents = _documents(batch, listings, policy)
        return replace(batch, items=documents, segments=segments, entries=entries, evidence=_evidence(batch, entries))


class _Listings:
    """They are numbered with the segments' compositions first, and after them the documents' mixtures."""

    def __init__(self, batch: BatchTables) -> None:
        entries, self.first_mixture = batch.entries, len(batch.segments)
        self.count, self._names = self.first_mixture + len(batch), batch.types.names
        self.listing = entries["segment"].fill_null(entries["doc"] + self.first_mixture).to_numpy().astype(np.intp)
        self.type, self.rank = codes(entries["document_type"]), codes(entries["presence_level"])
        self.share = entries["share"].to_numpy()
        self.totals = scatter(np.add, self.listing, self.share, self.count)

        listed = TypeSets.of(self.listing, self.type, self.count, self._names)
        self.primary, embedded = (self._sets(np.flatnonzero(self.rank == rank)) for rank in (PRIMARY, EMBEDDED_RAW))
        self.present = TypeSets(self.primary.masks | embedded.masks, self._names)
        self.columns = pl.DataFrame(
            {
                "share_total": self.totals.round(PLACES),
                "missing_types": listed.complement().as_text(),
                "repeated_types": self._sets(self._repeats(listed)).as_text(),
                "primary_types": self.primary.as_text(),
                "embedded_raw_types": TypeSets(embedded.masks & ~self.primary.masks, self._names).as_text(),
                "present_types": self.present.as_text(),
            }
        )

    def _sets(self, entries: np.ndarray) -> TypeSets:
        return TypeSets.of(self.listing[entries], self.type[entries], self.count, self._names)

    def _repeats(self, listed: TypeSets) -> np.ndarray:
        """The entries whose type their listing has more than once."""
        has_repeat = np.bincount(self.listing, minlength=self.count) > listed.sizes()
        suspects = np.flatnonzero(has_repeat[self.listing])
        cells = pl.Series(self.listing[suspects] * len(self._names) + self.type[suspects])
        return np.asarray(suspects[cells.is_duplicated().to_numpy()])


def _documents(batch: BatchTables, listings: _Listings, policy: Policy) -> pl.DataFrame:
    return batch.items.with_columns(
        *listings.columns[listings.first_mixture :],
        doc=pl.int_range(pl.len(), dtype=pl.Int32),
        segments_listed=np.bincount(batch.segments["doc"].to_numpy(), minlength=len(batch)),
        expected_dominant_type=_expected_dominant(batch, listings, policy),
    )


def _expected_dominant(batch: BatchTables, listings: _Listings, policy: Policy) -> pl.Series:
    """Of the present types whose weighted share is near the best, the first. With none present, the catch-all type."""
    types, split = batch.types, batch.composition_rows
    present = split + np.flatnonzero(listings.rank[split:] >= EMBEDDED_RAW)
    docs, kinds = listings.listing[present] - listings.first_mixture, listings.type[present].astype(np.intp)
    is_primary = listings.rank[present] == PRIMARY
    scores = listings.share[present] * np.where(is_primary, 1.0, policy.embedded_weight)
    best = scatter(np.maximum, docs, scores, len(batch), start=-np.inf)
    is_contender = (best[docs] - scores).round(PLACES) <= policy.dominance_margin
    no_type = len(types.names)
    expected = scatter(np.minimum, docs[is_contender], kinds[is_contender], len(batch), start=no_type)

    may_win = np.array([kind.wins_if_only_primary for kind in types.declared.values()])
    wins = is_primary & may_win[kinds] & (listings.primary.sizes()[listings.first_mixture :][docs] == 1)
    expected[docs[wins]] = kinds[wins]
    return pl.Series([*types.names, types.catch_all], dtype=types.enum).gather(expected)


def _segments(batch: BatchTables, listings: _Listings) -> pl.DataFrame:
    segments = batch.segments.with_columns(*batch.items[["total_pages", "no_text_because"]][batch.segments["doc"]])
    docs, start, end = (segments[name].to_numpy() for name in ("doc", "start_page", "end_page"))
    is_first, is_last = np.diff(docs, prepend=-1) != 0, np.diff(docs, append=-1) != 0
    last_page = segments["total_pages"].fill_null(segments["end_page"]).to_numpy()
    previous_end = np.where(is_first, 0, np.roll(end, 1))
    breaks_tiling = (start != previous_end + 1) | (start > end) | (is_last & (end != last_page))

    named = segments.select(segment=pl.int_range(pl.len()), code="embedded_types").explode("code").drop_nulls()
    embedded = TypeSets.of(named["segment"].to_numpy(), named["code"].to_numpy(), len(segments), batch.types.names)
    return segments.with_columns(
        *listings.columns[: listings.first_mixture],
        segment=pl.int_range(pl.len(), dtype=pl.Int32),
        page_span=end - start + 1,
        # Most documents' segments follow one another from first page to last, and need no sorting to be judged.
        is_tiled=~any_of(docs, breaks_tiling, len(batch))[docs],
        listed_embedded_types=pl.when(pl.col("embedded_types").is_not_null()).then(embedded.as_text()),
        dominant_is_present=listings.present.hold(codes(segments["dominant_type"])),
    )


def _entries(batch: BatchTables, listings: _Listings, segments: pl.DataFrame) -> pl.DataFrame:
    """A *cell* is one type in one document."""
    entries, evidence, split, width = batch.entries, batch.evidence, batch.composition_rows, len(batch.types.names)
    docs, segment_docs = entries["doc"].to_numpy().astype(np.intp), segments["doc"].to_numpy()
    cell, cells = docs * width + listings.type, len(batch) * width
    strongest = scatter(np.maximum, cell[:split], listings.rank[:split], cells)

    # Every listing is rescaled to sum to 1 first, so that a bad sum is reported once. A sum of 0 gives NaN.
    totals = np.where(listings.totals.round(PLACES) == 0, np.nan, listings.totals)
    rescaled = listings.share / totals[listings.listing]
    spans = segments["page_span"].to_numpy().astype(float)
    weights = spans / scatter(np.add, segment_docs, spans, len(batch))[segment_docs]
    weighted = scatter(np.add, cell[:split], rescaled[:split] * weights[listings.listing[:split]], cells)[cell]

    cited = evidence["entry"].to_numpy()
    return entries.with_columns(
        entry=pl.int_range(pl.len(), dtype=pl.Int32),
        segment_index=segments["segment_index"].gather(entries["segment"]),
        segment_position=segments["segment_position"].gather(entries["segment"]),
        rescaled_share=rescaled,
        weighted_share=weighted,
        share_gap=np.abs(rescaled - weighted).round(PLACES),
        has_segments=(np.bincount(segment_docs, minlength=len(batch)) > 0)[docs],
        strongest_presence=pl.Series(LEVELS, dtype=PRESENCE).gather(strongest[cell]),
        type_is_primary=any_of(cell, listings.rank == PRIMARY, cells)[cell],
        has_snippet=any_of(cited, ~evidence["is_blank"].to_numpy(), len(entries)),
        has_specific_snippet=any_of(cited, ~evidence["is_vague"].to_numpy(), len(entries)),
    )


def _evidence(batch: BatchTables, entries: pl.DataFrame) -> pl.DataFrame:
    owners = entries["segment_index", "segment_position", "entry_position", "document_type"][batch.evidence["entry"]]
    return batch.evidence.with_columns(
        *owners,
        evidence=pl.int_range(pl.len(), dtype=pl.Int32),
        total_pages=batch.items["total_pages"].gather(batch.evidence["doc"]),
    )


def scatter(
    combine: np.ufunc, places: np.ndarray, values: np.ndarray, size: int, start: float = 0
) -> np.ndarray[Any, Any]:
    result = np.full(size, start, values.dtype) if start else np.zeros(size, values.dtype)
    combine.at(result, places, values)
    return result


def any_of(places: np.ndarray, flags: np.ndarray, size: int) -> np.ndarray:
    result = np.zeros(size, bool)
    result[places[flags]] = True
    return result
