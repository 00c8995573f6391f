"""Find one quote on one page, and tell an honest quote from an altered one."""

import re
from bisect import bisect_left, bisect_right
from itertools import pairwise, product
from typing import NamedTuple

from overread.auditor.quotes import meaning
from overread.auditor.quotes.align import ELLIPSIS, JUMP, NEARBY_WORDS, PLACES_TRIED, Pair, align
from overread.auditor.quotes.folding import MINUS, TICKED, UNTICKED, Text, squeeze
from overread.auditor.quotes.misreading import is_misread

MOST_UNEXPLAINED = 0.5  # of a quote's words; with more, it is another text and not this one altered
SHORT_OMISSION = 3  # words
MOST_WORDS_SHOWN = 6

# How many words of the quote may stand for how many of the page, since extraction splits and joins words.
_GROUPS = sorted(product(range(1, 5), repeat=2), key=sum)
_GLUED = re.compile(r"[a-z0-9]{2}\|[A-Z][a-z]{2}|[A-Z]{3}\|[A-Z][a-z]{2}")
_WHOLE_SENTENCES = re.compile(r"(?s)\W*[.;\n].*[.;\n]\W*")
_BULLET = re.compile(r"(?m)^[ \t]*[-\u2013\u2014]\d+ [^\W\d]")


class Match(NamedTuple):
    grade: str  # exact, retyped, stitched or altered
    start: int
    end: int
    unexplained: int = 0  # words of the quote that the page does not have there
    change: str | None = None


def find(quote: Text, page: Text) -> Match | None:
    return find_whole(quote, page) or _Comparison(quote, page).match()


def find_whole(quote: Text, page: Text) -> Match | None:
    """The quote in one piece, but for letter case, spacing and punctuation."""
    (wanted, _), (letters, starts) = quote.squeezed, page.squeezed
    at, altered = -1, None
    for _ in range(PLACES_TRIED if wanted else 0):
        if (at := letters.find(wanted, at + 1)) < 0:
            break
        first, last = bisect_right(starts, at) - 1, bisect_left(starts, at + len(wanted)) - 1
        head, tail = letters[starts[first] : at].strip(), letters[at + len(wanted) : starts[last + 1]]
        if head and not _GLUED.search(f"{page.printed[first][: len(head)]}|{page.printed[first][len(head) :]}"):
            continue
        if tail and not meaning.is_cut_short(quote.words[-1], page.words[last][-len(quote.words[-1] + tail) :]):
            continue
        start, end = page.spans[first][0] + len(head), page.spans[last][1] - len(tail)
        if not head and (cut := _cut_off(quote, page, first)):
            altered = altered or Match("altered", start, end, change=cut)
        elif (verbatim := page.raw.find(quote.raw, max(end - len(quote.raw), 0), start + len(quote.raw))) >= 0:
            return Match("exact", verbatim, verbatim + len(quote.raw))
        else:
            return Match("retyped", start, end)
    return altered


def _cut_off(quote: Text, page: Text, place: int) -> str | None:
    """What a quote loses by starting at this word of the page, if that turns its meaning."""
    start = page.spans[place][0]
    before = page.raw[max(start - meaning.NEGATION_CHARACTERS, 0) : start]
    lost = meaning.negation_before(before, page.raw[start : start + len(quote.raw)])
    if (
        place
        and page.words[place].lstrip(".")[:1].isdigit()
        and meaning.qualifies_number(sign := page.words[place - 1])
    ):
        is_bullet = sign == MINUS and _BULLET.match(page.raw, page.raw.rfind("\n", 0, start) + 1)
        is_attached = "\n" not in page.between(place - 1, place) if sign[0] in "<>" else before[-1:].strip()
        lost = sign if is_attached and not is_bullet else lost
    return lost and f'"{lost}" left out'


class _Comparison:
    """Goes through the gaps of an alignment, and notes how the quote differs from the page in each."""

    def __init__(self, quote: Text, page: Text) -> None:
        self._quote, self._page = quote, page
        self._changes: list[str] = []
        self._covered: list[int] = []  # the page's words that the quote's lie over
        self._unexplained = 0
        self._is_stitched = False

    def match(self) -> Match | None:
        if not (pairs := align(self._quote, self._page)):
            return None
        self._around_jump(None, pairs[0])
        for left, right in pairwise(pairs):
            (self._around_jump if right.jump else self._between)(left, right)
        self._around_jump(pairs[-1], None)
        for word, place, _ in pairs:
            self._covered.append(place)
            if not self._are_same(range(word, word + 1), range(place, place + 1)):
                self._judge_edit(range(word, word + 1), range(place, place + 1))

        unmarked_jumps = sum(pair.jump for pair in pairs if pair.jump == JUMP)
        if self._unexplained + unmarked_jumps > max(1, MOST_UNEXPLAINED * len(self._quote.words)):
            return None
        grade = "altered" if self._changes else "stitched" if self._is_stitched else "retyped"
        start, end = self._page.spans[min(self._covered)][0], self._page.spans[max(self._covered)][1]
        return Match(grade, start, end, self._unexplained, next(iter(self._changes), None))

    def _between(self, left: Pair, right: Pair) -> None:
        ours, theirs = range(left.word + 1, right.word), range(left.place + 1, right.place)
        ours, theirs = self._without_same(ours, theirs)
        ours, theirs = (words[::-1] for words in self._without_same(ours[::-1], theirs[::-1]))
        if ours:
            self._judge_edit(ours, theirs)
        elif theirs:
            self._judge_omission(theirs, is_marked=bool(ELLIPSIS.search(self._quote.between(left.word, right.word))))

    def _around_jump(self, left: Pair | None, right: Pair | None) -> None:
        """The quote's words between two pieces, or at either end, must go on from one piece or lead up to the next."""
        self._is_stitched |= bool(left and right)
        ours = range(left.word + 1 if left else 0, right.word if right else len(self._quote.words))
        theirs = range(0)
        if left:
            ours, following = self._without_same(ours, range(left.place + 1, len(self._page.words)))
            theirs = following[: len(ours)]
        if right:
            backwards, preceding = self._without_same(ours[::-1], range(right.place)[::-1])
            ours = backwards[::-1]
            theirs = theirs if left else preceding[: len(ours)][::-1]
            self._judge_start(ours.start if not ours else right.word, preceding.start + 1)
        quoted, original = self._words(ours, theirs)
        if not right and len(quoted) == len(original) == 1 and meaning.is_cut_short(quoted[0], original[0]):
            return
        if all(meaning.is_filler(word) and len(word) > 1 for word in quoted):
            self._is_stitched |= bool(quoted)
        elif meaning.without_punctuation(quoted, original)[0]:
            self._judge_edit(ours, theirs)

    def _judge_start(self, word: int, place: int) -> None:
        # The piece before may have claimed words that belong to this one just as well.
        while word and place and self._quote.outlines[word - 1] == self._page.outlines[place - 1]:
            word, place = word - 1, place - 1
        if cut := _cut_off(self._quote, self._page, place):
            self._changes.append(cut)

    def _judge_edit(self, ours: range, theirs: range) -> None:
        as_written = self._words(ours, theirs)
        quoted, original = meaning.without_punctuation(*as_written)
        is_addition = not original and all(self._may_be_added(word, theirs.start) for word in quoted)
        if meaning.are_synonyms(*as_written) or (quoted and is_addition):
            self._is_stitched = True
        elif quoted:
            self._unexplained += len(quoted)
            instead = f'where the page has "{_shown(original)}"' if original else "added"
            self._changes.append(f'"{_shown(quoted)}" {instead}')
        else:
            self._judge_omission(theirs)

    def _may_be_added(self, word: str, place: int) -> bool:
        """A small word, or one that a table has in a cell close by."""
        is_nearby = word in self._page.words[max(place - NEARBY_WORDS, 0) : place + NEARBY_WORDS]
        is_movable = word.isalpha() and not meaning.is_weighty(word) and not meaning.is_result(word)
        return meaning.is_filler(word) or (is_nearby and is_movable)

    def _judge_omission(self, theirs: range, is_marked: bool = False) -> None:
        page = self._page
        if not (omitted := meaning.without_punctuation([], [page.words[place] for place in theirs])[1]):
            return
        self._is_stitched = True
        if theirs.stop == len(page.words) or not theirs.start:
            return
        is_aside = len(omitted) > 1 and _WHOLE_SENTENCES.fullmatch(page.between(theirs.start - 1, theirs.stop))
        matters = meaning.is_result if is_marked else meaning.is_weighty
        turns_meaning = len(omitted) <= SHORT_OMISSION and not is_aside and any(map(matters, omitted))
        takes_other_result = meaning.is_result(page.words[theirs.stop]) and any(map(meaning.is_result, omitted))
        around = page.words[max(theirs.start - NEARBY_WORDS, 0) : theirs.stop + NEARBY_WORDS]
        takes_unticked = omitted[-1] == UNTICKED and TICKED in around
        takes_ticked = TICKED in (omitted[-1], page.words[theirs.stop])
        if takes_unticked or ((turns_meaning or takes_other_result) and not takes_ticked):
            self._changes.append(f'"{_shown(omitted)}" left out')
        elif cut := _cut_off(self._quote, page, theirs.stop):
            self._changes.append(cut)

    def _without_same(self, ours: range, theirs: range) -> tuple[range, range]:
        """What is left of both after the words at their starts that are the same but for slips and spacing."""
        while ours and theirs:
            sizes = (each for each in _GROUPS if each[0] <= len(ours) and each[1] <= len(theirs))
            same = next(((a, b) for a, b in sizes if self._are_same(ours[:a], theirs[:b])), None)
            if not same:
                break
            self._covered += theirs[: same[1]]
            ours, theirs = ours[same[0] :], theirs[same[1] :]
        return ours, theirs

    def _are_same(self, ours: range, theirs: range) -> bool:
        quoted = squeeze([self._quote.printed[word] for word in sorted(ours)])
        printed = [self._page.printed[place] for place in sorted(theirs)]
        return is_misread(quoted, squeeze(printed), is_one_word=len(ours) == 1)

    def _words(self, ours: range, theirs: range) -> tuple[list[str], list[str]]:
        return [self._quote.words[word] for word in ours], [self._page.words[place] for place in theirs]


def _shown(words: list[str]) -> str:
    return " ".join(words[:MOST_WORDS_SHOWN]) + " ..." * (len(words) > MOST_WORDS_SHOWN)
