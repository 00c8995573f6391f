"""Cut a text into plain and marked pieces, for a template to escape and show."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from overread.auditor.quotes.folding import Text


class Mark(NamedTuple):
    start: int
    end: int
    kind: str


def pieces(text: str, marks: Iterable[Mark]) -> list[tuple[str, str | None]]:
    """Where marks overlap, the earlier one wins."""
    found: list[tuple[str, str | None]] = []
    at = 0
    for start, end, kind in sorted(marks):
        if end > at:
            found += [(text[at:start], None), (text[max(start, at) : end], kind)]
            at = end
    return [piece for piece in (*found, (text[at:], None)) if piece[0]]


def quote_marks(text: str, evidence: Mapping[str, Any]) -> Iterator[Mark]:
    """A stitched quote's place runs from its first piece to its last, so only its own words there are marked."""
    start, end = evidence["found_start"], evidence["found_end"]
    if evidence["grade"] != "stitched":
        yield Mark(start, end, "altered" if evidence["grade"] == "altered" else "quote")
        return
    passage, quoted = Text(text[start:end]), set(pairwise(Text(evidence["snippet"]).words))
    spans = [
        (a[0], b[1])
        for pair, (a, b) in zip(pairwise(passage.words), pairwise(passage.spans), strict=True)
        if pair in quoted
    ]
    yield from (Mark(start + first, start + last, "quote") for first, last in spans or [(0, end - start)])
