"""Values that follow from a classification. Each is computed here once: rules compare with it, repairs copy from it.

A segment's composition and a document's mixture are both a *listing* of the five types, so both are summed up in
matrices with a row per listing and a column per type. Scattering into those is ten times faster than a group-by.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.flat import Flat
from overread.auditor.labels import (
    EMBEDDED_RAW,
    NOTE,
    OTHER,
    PRESENCE,
    PRIMARY,
    TYPE,
    TYPE_SET,
    TYPES,
)
from overread.config import Policy

PLACES = 6  # numbers are compared after rounding, or 0.99 would be more than 0.01 from 1
WIDTH = len(TYPES)

_BITS = (1 << np.arange(WIDTH)).astype(np.uint8)


def derive(flat: Flat, policy: Policy) -> Flat:
    with np.errstate(all="ignore"):  # NaN and infinity are for `value_range` to report
        listings = _Listings(flat)
        segments = _segments(flat, listings)
        entries = _entries(flat, listings, segments)
        return replace(
            flat,
            documents=_documents(flat, listings, policy),
            segments=segments,
            entries=entries,
            evidence=_evidence(flat, entries),
        )


class _Listings:
    """Rows are the segments' compositions, and after them the documents' mixtures."""

    def __init__(self, flat: Flat) -> None:
        entries, self.first_mixture = flat.entries, len(flat.segments)
        self.listing = entries["segment"].fill_null(entries["doc"] + self.first_mixture).to_numpy().astype(np.intp)
        self.type = _codes(entries["document_type"])
        self.rank = _codes(entries["presence_level"])
        self.share = entries["share"].to_numpy()

        count, cell = self.first_mixture + len(flat), self.listing * WIDTH + self.type
        self.totals = scatter(np.add, self.listing, self.share, count)
        self.shares = scatter(np.add, cell, self.share, count * WIDTH).reshape(count, WIDTH)
        self.ranks = scatter(np.maximum, cell, self.rank, count * WIDTH).reshape(count, WIDTH)
        times = scatter(np.add, cell, np.ones(len(cell), np.int32), count * WIDTH).reshape(count, WIDTH)
        self.columns = pl.DataFrame(
            {
                "share_total": self.totals.round(PLACES),
                "missing_types": _type_set(times == 0),
                "repeated_types": _type_set(times > 1),
                "primary_types": _type_set(self.ranks == PRIMARY),
                "embedded_raw_types": _type_set(self.ranks == EMBEDDED_RAW),
                "present_types": _type_set(self.ranks >= EMBEDDED_RAW),
            }
        )


def _documents(flat: Flat, listings: _Listings, policy: Policy) -> pl.DataFrame:
    docs, first = flat.segments["doc"].to_numpy(), listings.first_mixture
    return flat.documents.with_columns(
        *listings.columns[first:],
        doc=pl.int_range(pl.len(), dtype=pl.Int32),
        segments_listed=np.bincount(docs, minlength=len(flat)),
        expected_dominant_type=_expected_dominant(listings.shares[first:], listings.ranks[first:], policy),
    )


def _expected_dominant(shares: np.ndarray, ranks: np.ndarray, policy: Policy) -> pl.Series:
    shares, ranks = shares.T.copy(), ranks.T.copy()  # numpy reduces far faster across long rows
    present, primary = ranks >= EMBEDDED_RAW, ranks == PRIMARY
    scores = np.where(present, shares * np.where(primary, 1.0, policy.embedded_weight), -np.inf)
    contenders = present & ((scores.max(axis=0) - scores).round(PLACES) <= policy.dominance_margin)
    expected = np.where(present.any(axis=0), contenders.argmax(axis=0), TYPES.index(OTHER))
    note = TYPES.index(NOTE)
    expected[primary[note] & (primary.sum(axis=0) == 1)] = note
    return labelled(expected, TYPE)


def _segments(flat: Flat, listings: _Listings) -> pl.DataFrame:
    segments = flat.segments.with_columns(*flat.documents[["total_pages", "no_text_because"]][flat.segments["doc"]])
    docs, start, end = (segments[name].to_numpy() for name in ("doc", "start_page", "end_page"))
    is_first, is_last = np.diff(docs, prepend=-1) != 0, np.diff(docs, append=-1) != 0
    last_page = segments["total_pages"].fill_null(segments["end_page"]).to_numpy()
    seam = (start != np.where(is_first, 0, np.roll(end, 1)) + 1) | (start > end) | (is_last & (end != last_page))

    listed = segments.select(segment=pl.int_range(pl.len()), code="embedded_types").explode("code").drop_nulls()
    listed_mask = scatter(np.bitwise_or, listed["segment"].to_numpy(), _BITS[listed["code"].to_numpy()], len(segments))
    return segments.with_columns(
        *listings.columns[: listings.first_mixture],
        segment=pl.int_range(pl.len(), dtype=pl.Int32),
        page_span=end - start + 1,
        # Most documents' segments follow one another from first page to last, and need no sorting to be judged.
        is_tiled=~any_of(docs, seam, len(flat))[docs],
        listed_embedded_types=pl.when(pl.col("embedded_types").is_not_null()).then(labelled(listed_mask, TYPE_SET)),
    )


def _entries(flat: Flat, listings: _Listings, segments: pl.DataFrame) -> pl.DataFrame:
    entries, evidence, split = flat.entries, flat.evidence, flat.composition_rows
    docs, segment_docs = entries["doc"].to_numpy().astype(np.intp), segments["doc"].to_numpy()
    cell, cells = docs * WIDTH + listings.type, len(flat) * WIDTH
    strongest = scatter(np.maximum, cell[:split], listings.rank[:split], cells)
    primary_anywhere = scatter(np.maximum, cell, listings.rank, cells) == PRIMARY

    # Every listing is rescaled to sum to 1 first, so that a bad sum is reported once. A sum of 0 gives NaN.
    totals = np.where(listings.totals.round(PLACES) == 0, np.nan, listings.totals)
    rescaled = listings.share / totals[listings.listing]
    spans = segments["page_span"].to_numpy().astype(float)
    weights = spans / scatter(np.add, segment_docs, spans, len(flat))[segment_docs]
    weighted = scatter(np.add, cell[:split], rescaled[:split] * weights[listings.listing[:split]], cells)[cell]

    cited = evidence["entry"].to_numpy()
    return entries.with_columns(
        entry=pl.int_range(pl.len(), dtype=pl.Int32),
        segment_index=segments["segment_index"].gather(entries["segment"]),
        segment_position=segments["segment_position"].gather(entries["segment"]),
        rescaled_share=rescaled,
        weighted_share=weighted,
        share_gap=np.abs(rescaled - weighted).round(PLACES),
        has_segments=np.isin(np.arange(len(flat)), segment_docs)[docs],
        strongest_presence=labelled(strongest[cell], PRESENCE),
        type_is_primary=primary_anywhere[cell],
        has_snippet=any_of(cited, ~evidence["is_blank"].to_numpy(), len(entries)),
        has_specific_snippet=any_of(cited, ~evidence["is_vague"].to_numpy(), len(entries)),
    )


def _evidence(flat: Flat, entries: pl.DataFrame) -> pl.DataFrame:
    owners = entries.select("segment_index", "segment_position", "document_type")[flat.evidence["entry"]]
    return flat.evidence.with_columns(
        *owners,
        evidence=pl.int_range(pl.len(), dtype=pl.Int32),
        total_pages=flat.documents["total_pages"].gather(flat.evidence["doc"]),
    )


def scatter(combine: np.ufunc, places: np.ndarray, values: np.ndarray, size: int) -> np.ndarray[Any, Any]:
    result = np.zeros(size, values.dtype)
    combine.at(result, places, values)
    return result


def any_of(places: np.ndarray, flags: np.ndarray, size: int) -> np.ndarray:
    result = np.zeros(size, bool)
    result[places[flags]] = True
    return result


def labelled(codes: np.ndarray, vocabulary: pl.Enum) -> pl.Series:
    return pl.Series(codes.astype(np.uint8, copy=False)).cat.to(vocabulary)


def _codes(labels: pl.Series) -> np.ndarray:
    return labels.to_physical().to_numpy()


def _type_set(members: np.ndarray) -> pl.Series:
    return labelled(sum(members[:, bit] * _BITS[bit] for bit in range(WIDTH)), TYPE_SET)  # type: ignore[arg-type]
