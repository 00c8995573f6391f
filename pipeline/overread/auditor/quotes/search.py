"""Look for a quote anywhere in one document, starting with the page that it cites."""

from collections import Counter, defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from overread.auditor.quotes.folding import Text
from overread.auditor.quotes.grading import Match, find, find_whole

CANDIDATE_PAGES = 3
LEAST_SHARED_PAIRS = 0.3
MOST_QUOTE_CHARACTERS = 10_000  # a longer quote must be on the page in one piece


class Found(NamedTuple):
    page: int
    match: Match


class Document:
    def __init__(self, pages: dict[int, str]) -> None:
        self.pages = pages_read = {number: Text(text) for number, text in pages.items()}
        self._joined = lru_cache(CANDIDATE_PAGES)(lambda *both: Text("\n".join(pages_read[n].raw for n in both)))

    def locate(self, snippet: str, cited: int, segment: range) -> Found | None:
        """Of equally good pages, one in `segment` is preferred."""
        quote = Text(snippet)
        match = find if len(snippet) <= MOST_QUOTE_CHARACTERS else find_whole
        here = match(quote, self.pages[cited]) if cited in self.pages else None
        if here and not here.change:
            return Found(cited, here)

        candidates = self._candidates(quote, cited, segment)
        elsewhere = [Found(number, there) for number in candidates if (there := match(quote, self.pages[number]))]
        # Pieces of another page do not excuse a quote that is plainly the cited page's, altered.
        excuses = ("exact", "retyped") if here else ("exact", "retyped", "stitched")
        if honest := [found for found in elsewhere if found.match.grade in excuses]:
            return min(honest, key=lambda found: found.match.grade == "stitched")
        may_span_pages = match is find and cited in self.pages and (not here or here.unexplained)
        across = [self._across_pages(quote, cited, other) for other in candidates] if may_span_pages else []
        found = [each for each in (here and Found(cited, here), *elsewhere, *across) if each]
        return min(found, key=lambda each: each.match.unexplained, default=None)

    def _across_pages(self, quote: Text, cited: int, other: int) -> Found | None:
        """A quote that runs over a page break, or was stitched from the cited page and one other."""
        if not (match := find(quote, self._joined(*sorted((cited, other))))):
            return None
        offset = len(self.pages[other].raw) + 1 if other < cited else 0
        start, end = max(match.start - offset, 0), min(match.end - offset, len(self.pages[cited].raw))
        grade = "altered" if match.change else "stitched"
        return Found(cited, match._replace(grade=grade, start=start, end=end)) if start < end else None

    def _candidates(self, quote: Text, cited: int, segment: range) -> list[int]:
        """The other pages that share the most pairs of words with the quote, if they share enough to matter."""
        if quote.pairs:
            shared = Counter(number for pair in quote.pairs for number in self._pages_with.get(pair, ()))
        else:
            shared = Counter(number for number, page in self.pages.items() if quote.places.keys() & page.places.keys())
        here = shared.pop(cited, 0)
        likely = [number for number, count in shared.items() if count + here >= LEAST_SHARED_PAIRS * len(quote.pairs)]
        return sorted(likely, key=lambda number: (-shared[number], number not in segment, number))[:CANDIDATE_PAGES]

    @cached_property
    def _pages_with(self) -> dict[tuple[str, str], list[int]]:
        pages = defaultdict(list)
        for number, page in self.pages.items():
            for pair in set(zip(page.outlines, page.outlines[1:], strict=False)):
                pages[pair].append(number)
        return pages
