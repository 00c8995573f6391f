"""The arithmetic and label rules as docs/rules.md words them, one document at a time, with no dataframe in sight."""

from collections import Counter
from itertools import pairwise

from tests.builders import GENOMIC, LEVELS, NOTE, OTHER, PATHOLOGY, TYPES

PRESENT = ("PRIMARY", "EMBEDDED_RAW")


def findings(doc):
    """How many times each (rule, segment_index) fires."""
    found = [*_pages(doc), *_entries(doc), *_listings(doc), *_traps(doc)]
    fired = {rule for rule, _ in found}
    if doc["segments"] and not fired & {"inverted_range", "page_bounds"}:
        last = doc["total_pages"] or max(s["end_page"] for s in doc["segments"])
        if any(
            all(not s["start_page"] <= page <= s["end_page"] for s in doc["segments"]) for page in range(1, last + 1)
        ):
            found.append(("page_gap", None))
    if doc["segments"] and not fired & {"composition_types", "mixture_types", "value_range", "inverted_range"}:
        found += _rollups(doc)
    return Counter(found)


def _listed(doc):
    yield None, doc["document_mixture"], "overall_share"
    for segment in doc["segments"]:
        yield segment["segment_index"], segment["segment_composition"], "segment_share"


def _types(entries, *levels):
    return {entry["document_type"] for entry in entries if entry["presence_level"] in levels}


def _outside(doc, page):
    return page < 1 or (doc["total_pages"] is not None and page > doc["total_pages"])


def _pages(doc):
    segments = doc["segments"]
    if not segments or doc["number_of_segments"] not in (None, len(segments)):
        yield "segment_count", None
    for s in segments:
        yield from (("page_bounds", s["segment_index"]) for end in ("start_page", "end_page") if _outside(doc, s[end]))
        if s["start_page"] > s["end_page"]:
            yield "inverted_range", s["segment_index"]
        elif s["segment_page_count"] not in (None, s["end_page"] - s["start_page"] + 1):
            yield "page_count", s["segment_index"]
    upright = sorted((s for s in segments if s["start_page"] <= s["end_page"]), key=lambda s: s["start_page"])
    for at, s in enumerate(upright):
        if any(s["start_page"] <= earlier["end_page"] for earlier in upright[:at]):
            yield "page_overlap", s["segment_index"]
    yield from (
        ("segment_order", b["segment_index"]) for a, b in pairwise(segments) if b["start_page"] < a["start_page"]
    )


def _entries(doc):
    primary = set().union(*(_types(entries, "PRIMARY") for _, entries, _ in _listed(doc)))
    for index, entries, share in _listed(doc):
        for entry in entries:
            level, confidence = entry["presence_level"], round(entry["confidence"], 6)
            checks = {
                "evidence_missing": level != "NO_EVIDENCE"
                and not any(e["snippet"].strip() for e in entry["top_evidence"]),
                "confidence_cap": (level == "NO_EVIDENCE" and confidence != 0)
                or (level == "MENTION_ONLY" and confidence > 0.59),
                "embedded_confidence_cap": level == "EMBEDDED_RAW"
                and confidence > 0.89
                and entry["document_type"] not in primary,
                "absent_share": level == "NO_EVIDENCE" and 0.1 < round(entry[share], 6) <= 1,
                "doubtful_primary": level == "PRIMARY" and 0 <= confidence < 0.5,
                "mention_share": index is not None and level == "MENTION_ONLY" and round(entry[share], 6) > 0.15,
            }
            yield from ((rule, index) for rule, fires in checks.items() if fires)
            yield from (("value_range", index) for name in ("confidence", share) if not 0 <= round(entry[name], 6) <= 1)
            yield from (("page_bounds", index) for item in entry["top_evidence"] if _outside(doc, item["page"]))


def _listings(doc):
    for index, entries, share in _listed(doc):
        if sorted(entry["document_type"] for entry in entries) != sorted(TYPES):
            yield "mixture_types" if index is None else "composition_types", index
        if round(abs(sum(entry[share] for entry in entries) - 1), 6) > 0.01:
            yield "mixture_share_sum" if index is None else "segment_share_sum", index
    for s in doc["segments"]:
        if s["dominant_type"] not in _types(s["segment_composition"], *PRESENT):
            yield "segment_dominant", s["segment_index"]
        if s["embedded_types"] is not None and set(s["embedded_types"]) != _types(
            s["segment_composition"], "EMBEDDED_RAW"
        ):
            yield "embedded_types", s["segment_index"]


def _traps(doc):
    mixture, both = doc["document_mixture"], {GENOMIC, PATHOLOGY}
    if GENOMIC in _types(mixture, "PRIMARY") and "Quest" in doc["vendor_signals"]:
        yield "routine_lab", None
    outranks = PATHOLOGY in _types(mixture, "PRIMARY") and GENOMIC in _types(mixture, "EMBEDDED_RAW")
    if outranks or (both <= _types(mixture, *PRESENT) and doc["dominant_type_overall"] == PATHOLOGY):
        yield "genomic_pathology", None
    for s in doc["segments"]:
        if both <= _types(s["segment_composition"], "PRIMARY"):
            yield "genomic_pathology", s["segment_index"]


def _rollups(doc):
    mixture = {entry["document_type"]: entry for entry in doc["document_mixture"]}
    listings = [{entry["document_type"]: entry for entry in s["segment_composition"]} for s in doc["segments"]]
    spans = [s["end_page"] - s["start_page"] + 1 for s in doc["segments"]]
    sums = [sum(entry["segment_share"] for entry in listing.values()) for listing in listings]
    total = sum(entry["overall_share"] for entry in mixture.values())
    for kind, entry in mixture.items():
        if entry["presence_level"] != max((listing[kind]["presence_level"] for listing in listings), key=LEVELS.index):
            yield "presence_rollup", None
        if total and all(sums):
            parts = zip(listings, sums, spans, strict=True)
            mean = sum(listing[kind]["segment_share"] / whole * span for listing, whole, span in parts) / sum(spans)
            if round(abs(entry["overall_share"] / total - mean), 6) > 0.05:
                yield "overall_share", None
    if doc["dominant_type_overall"] != _expected_dominant(mixture):
        yield "dominant_type", None


def _expected_dominant(mixture):
    if _types(mixture.values(), "PRIMARY") == {NOTE}:
        return NOTE
    weights = {"PRIMARY": 1.0, "EMBEDDED_RAW": 0.6}
    scores = {
        kind: e["overall_share"] * weights[e["presence_level"]]
        for kind, e in mixture.items()
        if e["presence_level"] in weights
    }
    return next(
        (kind for kind in TYPES if kind in scores and round(max(scores.values()) - scores[kind], 6) <= 0.1), OTHER
    )
