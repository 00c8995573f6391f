"""Find one quote on one page when it is not there letter for letter, and tell an honest quote from an altered one."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from overread.auditor.text.folding import Text
from overread.auditor.text.meaning import changes_meaning, is_loaded

FOUND_SHARE = 0.8  # of a quote's words must be on the page, in company
NEARBY_WORDS = 8  # a table read along its rows skips a few cells
LONGEST_EDIT = 3
SHORTEST_PIECE = 20  # letters
SHORTEST_SKIP = 24  # anything shorter between two pieces could be a dropped "not"

_SPACES = re.compile(r"\s+")
_NUMBER, _TWO_PARTS = re.compile("[0-9]+"), re.compile("([0-9]+)[-/:]([0-9]+)")


class Match(NamedTuple):
    grade: str  # retyped, stitched or altered
    start: int
    end: int
    share: float = 1.0
    change: str | None = None


class _Run(NamedTuple):
    """Words that the quote and the page have in the same order."""

    quote: int
    page: int
    length: int


def find_retyped(quote: Text, page: Text) -> Match | None:
    """The quote whole, but for letter case, spacing and punctuation."""
    place = _place(quote.raw, quote.squeezed[0], page)
    return place and Match("retyped", *place)


def find(quote: Text, page: Text) -> Match | None:
    return find_retyped(quote, page) or _find_in_long_pieces(quote, page) or _align(quote, page)


def _place(written: str, wanted: str, page: Text) -> tuple[int, int] | None:
    """Where some squeezed words are on the page, with their words and numbers whole."""
    letters, origins = page.squeezed
    at = letters.find(wanted) if wanted else -1
    while at >= 0:
        start, end = int(origins[at]), int(origins[at + len(wanted) - 1]) + 1
        is_whole = not _splits_word(page.raw, start) and not _splits_number(page.raw, end)
        if is_whole and _same_numbers(written, page.raw[start:end]):
            return start, end
        at = letters.find(wanted, at + 1)
    return None


def _find_in_long_pieces(quote: Text, page: Text) -> Match | None:
    """The usual stitched quote is a few long pieces from far apart, and needs no word-by-word alignment."""
    (wanted, origins), letters = quote.squeezed, page.squeezed[0]
    breaks = [*np.searchsorted(origins, [gap.start() for gap in _SPACES.finditer(quote.raw)]).tolist(), len(wanted)]
    places: list[tuple[int, int]] = []
    at, previous = 0, ""
    while at < len(wanted):
        fitting = bisect_left(breaks, True, key=lambda end: end > at and wanted[at:end] not in letters)
        end = breaks[fitting - 1] if fitting else 0
        if end - at < SHORTEST_PIECE:
            return None
        place = _place(quote.raw[origins[at] : origins[end - 1] + 1], wanted[at:end], page)
        if not place or _nearly_follows(wanted[at:end], previous, letters):
            return None
        places.append(place)
        at, previous = end, wanted[at:end]
    return Match("stitched", min(places)[0], max(end for _, end in places)) if places else None


def _nearly_follows(piece: str, previous: str, letters: str) -> bool:
    at = letters.find(previous) if previous else -1
    while at >= 0:
        after = at + len(previous)
        if piece[: SHORTEST_PIECE // 2] in letters[after : after + SHORTEST_SKIP + SHORTEST_PIECE]:
            return True
        at = letters.find(previous, at + 1)
    return False


def _splits_word(text: str, at: int) -> bool:
    """Whether starting here would turn 12 into 2, or atypical into typical."""
    return _splits_number(text, at) or (at > 0 and text[at - 1].isalpha() and text[at].isalpha())


def _splits_number(text: str, at: int) -> bool:
    before, after = text[max(at - 2, 0) : at], text[at : at + 2]
    return bool(re.search(r"[0-9]\.?\|[0-9]|[0-9]\|\.[0-9]", f"{before}|{after}"))


def _same_numbers(quoted: str, passage: str) -> bool:
    """Squeezing makes 23 of 2-3 and 112 of 1/12. Each number written in two parts must have them in both texts."""
    return all(
        parts[0] + parts[1] not in _NUMBER.findall(other)
        for text, other in ((quoted, passage), (passage, quoted))
        for parts in _TWO_PARTS.findall(text)
    )


def _align(quote: Text, page: Text) -> Match | None:
    """Lay the quote's words over the page in runs, longest first, and look at what lies between the runs."""
    words = quote.words
    runs = sorted(_runs(words, page), key=lambda run: -run.length)
    if not runs or runs[0].length < min(4, (len(words) + 2) // 4):
        return None
    placed: dict[int, int] = {}  # a word of the quote -> its word of the page
    for run in runs:
        if run.length > 1 or (len(words) <= LONGEST_EDIT and not placed):
            for step in range(run.length):
                placed.setdefault(run.quote + step, run.page + step)
    edits = [edit for run in _unsurpassed(runs, len(words)) for edit in _edits_beside(run, words, page.words, runs)]
    _place_nearby(placed, words, page)

    explained = (
        placed.keys() | {at for edit in edits for at in edit.quoted} | {at for edit in edits for at in edit.context}
    )
    if not placed or len(explained) < FOUND_SHARE * len(words):
        return None
    start, end = page.spans[min(placed.values())][0], page.spans[max(placed.values())][1]
    change = next((edit.describe(words, page.words) for edit in edits), None) or next(
        (
            f'"{word}", which the page does not have'
            for at, word in enumerate(words)
            if at not in placed and is_loaded(word) and word not in page.places
        ),
        None,
    )
    return Match("altered" if change else "stitched", start, end, len(explained) / len(words), change)


def _runs(words: list[str], page: Text) -> Iterator[_Run]:
    theirs = page.words
    for at, word in enumerate(words):
        for place in page.places.get(word, ()):
            if at and place and words[at - 1] == theirs[place - 1]:
                continue  # inside a run that began earlier
            length = 1
            while at + length < len(words) and theirs[place + length : place + length + 1] == [words[at + length]]:
                length += 1
            yield _Run(at, place, length)


def _unsurpassed(runs: list[_Run], quote_length: int) -> list[_Run]:
    """The runs that no longer run contains: the likeliest sources of their words."""
    best: list[_Run] = []
    for run in runs:
        if run.length < min(2, quote_length - 1):
            break
        end = run.quote + run.length
        if not any(
            other.length > run.length and other.quote <= run.quote and end <= other.quote + other.length
            for other in best
        ):
            best.append(run)
    return best


class _Edit(NamedTuple):
    quoted: range  # of the quote's words
    original: range  # of the page's
    context: range  # the quote's words beyond it that agree with the page again

    def describe(self, ours: list[str], theirs: list[str]) -> str:
        quoted, original = (
            " ".join(words[at] for at in sorted(span)) for words, span in ((ours, self.quoted), (theirs, self.original))
        )
        if quoted and original:
            return f'"{quoted}" where the page has "{original}"'
        return f'"{quoted}" added' if quoted else f'"{original}" left out'


def _edits_beside(run: _Run, ours: list[str], theirs: list[str], runs: list[_Run]) -> Iterator[_Edit]:
    """At either end of a run, the smallest difference after which quote and page agree again, if it matters."""
    for step, here, there in ((1, run.quote + run.length, run.page + run.length), (-1, run.quote - 1, run.page - 1)):
        left = len(ours) - here if step > 0 else here + 1
        if not left:
            continue
        # How far the quote's next words go on somewhere else. An honest stitch explains them better than an edit.
        covering = [other for other in runs if other.length > 1 and other.quote <= here < other.quote + other.length]
        elsewhere = max(
            (other.quote + other.length - here if step > 0 else here - other.quote + 1 for other in covering), default=0
        )
        for ours_skipped, theirs_skipped in _SKIPS:
            if ours_skipped > left or not -1 <= there + step * theirs_skipped <= len(theirs):
                continue
            ours_at, theirs_at = here + step * ours_skipped, there + step * theirs_skipped
            agreeing = _agreement(ours, theirs, ours_at, theirs_at, step)
            reach = ours_skipped + agreeing
            is_last_word = ours_skipped == left == 1 and theirs_skipped <= 1
            if not (agreeing >= max(1, min(2, left - ours_skipped)) or is_last_word) or reach < elsewhere + (
                not agreeing
            ):
                continue
            edit = _Edit(
                range(here, ours_at, step), range(there, theirs_at, step), range(ours_at, here + step * reach, step)
            )
            if changes_meaning([ours[at] for at in edit.quoted], [theirs[at] for at in edit.original]):
                yield edit
            break


_SKIPS = sorted(
    ((ours, theirs) for ours in range(LONGEST_EDIT + 1) for theirs in range(LONGEST_EDIT + 1) if ours or theirs),
    key=lambda skips: (max(skips), abs(skips[0] - skips[1])),
)


def _agreement(ours: list[str], theirs: list[str], here: int, there: int, step: int) -> int:
    count = 0
    while 0 <= here < len(ours) and 0 <= there < len(theirs) and ours[here] == theirs[there]:
        count, here, there = count + 1, here + step, there + step
    return count


def _place_nearby(placed: dict[int, int], words: list[str], page: Text) -> None:
    """A lone word counts if it stands close to its neighbour in the quote."""
    for order, step in ((range(len(words)), 1), (reversed(range(len(words))), -1)):
        for at in order:
            if at not in placed and (neighbour := placed.get(at - step)) is not None:
                near = [
                    place for place in page.places.get(words[at], ()) if 0 < (place - neighbour) * step <= NEARBY_WORDS
                ]
                if near:
                    placed[at] = near[0 if step > 0 else -1]
