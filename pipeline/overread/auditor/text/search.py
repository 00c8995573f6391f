"""Look for a quote anywhere in one document, starting with the page that it cites."""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from overread.auditor.text.align import Match, find, find_retyped
from overread.auditor.text.folding import Text

CANDIDATE_PAGES = 3
LEAST_SHARED_PAIRS = 0.3
PAGES_WORTH_AN_INDEX = 40
MOST_QUOTE_CHARACTERS = 10_000  # aligning costs the product of the two lengths


class Found(NamedTuple):
    page: int
    match: Match


class Document:
    def __init__(self, pages: dict[int, str]) -> None:
        self.pages = {number: Text(text) for number, text in pages.items()}

    def locate(self, snippet: str, cited: int, segment: range) -> Found | None:
        """Of equally good pages, one in `segment` is preferred."""
        quote = Text(snippet)
        match = find if len(snippet) <= MOST_QUOTE_CHARACTERS else find_retyped
        here = match(quote, self.pages[cited]) if cited in self.pages else None
        if here and here.grade != "altered" and here.share == 1:
            return Found(cited, here)

        candidates = self._candidates(quote, cited, segment)
        for number in candidates:
            if there := find_retyped(quote, self.pages[number]):
                return Found(number, there)
        if here:
            return Found(cited, here)
        elsewhere = [Found(number, there) for number in candidates if (there := match(quote, self.pages[number]))]
        if whole := [found for found in elsewhere if found.match.share == 1]:
            return min(whole, key=lambda found: found.match.grade == "altered")
        across = self._across_pages(quote, cited, candidates) if match is find else None
        return across or next(iter(elsewhere), None)

    def _across_pages(self, quote: Text, cited: int, candidates: list[int]) -> Found | None:
        """A quote that runs over a page break, or was stitched from the cited page and one other."""
        for other in candidates if cited in self.pages else ():
            first, second = (self.pages[number].raw for number in sorted((cited, other)))
            if match := find(quote, Text(f"{first}\n{second}")):
                offset, size = (len(first) + 1, len(second)) if cited > other else (0, len(first))
                start, end = max(match.start - offset, 0), min(match.end - offset, size)
                if start < end:
                    grade = "altered" if match.change else "stitched"
                    return Found(cited, match._replace(grade=grade, start=start, end=end))
        return None

    def _candidates(self, quote: Text, cited: int, segment: range) -> list[int]:
        """The other pages that share the most pairs of words with the quote, if they share enough to matter."""
        pairs = {first + second for first, second in pairwise(quote.words)} or set(quote.words)
        shared = Counter(number for pair in pairs for number in self._pages_with(pair))
        here = shared.pop(cited, 0)
        likely = [number for number, count in shared.items() if count + here >= LEAST_SHARED_PAIRS * len(pairs)]
        return sorted(likely, key=lambda number: (-shared[number], number not in segment, number))[:CANDIDATE_PAGES]

    def _pages_with(self, pair: str) -> list[int]:
        if len(self.pages) > PAGES_WORTH_AN_INDEX:
            return self._index.get(pair, [])
        return [number for number, page in self.pages.items() if pair in page.squeezed[0]]

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for number, page in self.pages.items():
            for key in {*page.words, *(first + second for first, second in pairwise(page.words))}:
                index[key].append(number)
        return index
