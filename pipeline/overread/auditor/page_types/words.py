"""The words of many pages at once. A word is known by its first eight bytes, which also merges its inflections.

Those bytes are read as one 64-bit *key*, straight from the text's buffer. That is several times faster than a regex.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy  # which loads `sparse` when it is first used

from overread.auditor.pages.page_index import spread

KEY_BYTES = 8
MOST_CHARACTERS = 4000  # of a page
OPENING_WORDS = (
    30  # they count a second time, under another key, since a title says more than the same words further on
)

_PAGES_AT_ONCE = 500  # so that the arrays stay in the processor's cache
_SLOT_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MASK_OF_LENGTH = np.array([2 ** (8 * length) - 1 for length in range(KEY_BYTES + 1)], np.uint64)
_SIGN_BEYOND_ASCII = r"[[\p{P}\p{S}\p{Z}]--\p{ASCII}]"
WITHOUT_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # in these scripts each character counts as a word


def word_keys(texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Every word's key in order, and where each page's words start among them, with their end last."""
    texts = _change_beyond_ascii(texts.str.head(MOST_CHARACTERS), pl.first().str.replace_all(_SIGN_BEYOND_ASCII, " "))
    # Without its bullets and dashes, most English text is ASCII by now.
    texts = _change_beyond_ascii(texts, pl.first().str.to_lowercase().str.replace_all(WITHOUT_SPACES, " $0 "))
    _, offsets, content = (texts + " " * KEY_BYTES).rechunk().to_arrow().buffers()
    page_starts = np.frombuffer(offsets, np.int64)[: len(texts) + 1]
    text = np.frombuffer(content or b" " * KEY_BYTES, np.uint8)

    is_ascii_letter = (text | 0x20) - ord("a") < 26
    is_letter = is_ascii_letter | (text >= 0x80)
    lowered = text | (is_ascii_letter.view(np.uint8) * 0x20)
    edges = np.flatnonzero(np.diff(is_letter, prepend=False))
    starts, ends = edges[::2], edges[1::2]
    eight_bytes_from = np.ndarray(len(text) - KEY_BYTES + 1, "<u8", lowered, strides=1)
    keys = eight_bytes_from[starts] & _MASK_OF_LENGTH.take(ends - starts, mode="clip")
    return keys, np.searchsorted(starts, page_starts)


def _change_beyond_ascii(texts: pl.Series, change: pl.Expr) -> pl.Series:
    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    return texts.scatter(rows, texts.gather(rows).to_frame().select(change).to_series())


class WordCounter:
    """Counts some words in pages. The columns are the words, and then the same words in a page's opening."""

    def __init__(self, keys: np.ndarray) -> None:
        self._words = len(keys)
        self._word_in_slot = np.full(1 << _SLOT_BITS, -1, np.int32)
        self._word_in_slot[_slots(keys)] = np.arange(len(keys))

    def chunks(self, texts: pl.Series) -> Iterator[scipy.sparse.csc_array]:
        for start in range(0, max(len(texts), 1), _PAGES_AT_ONCE):
            yield self._count(texts.slice(start, _PAGES_AT_ONCE))

    def _count(self, texts: pl.Series) -> scipy.sparse.csc_array:
        keys, first_words = word_keys(texts)
        words = self._word_in_slot.take(_slots(keys))
        known = np.flatnonzero(words >= 0)
        words, first_known = words.take(known), np.searchsorted(known, first_words)
        opening_lengths = np.minimum(np.diff(first_known), OPENING_WORDS)
        _, in_opening = spread(first_known[:-1], opening_lengths)
        first_in_opening = np.append([0], np.cumsum(opening_lengths))
        return scipy.sparse.hstack(
            [self._tally(words, first_known), self._tally(words.take(in_opening), first_in_opening)]
        )

    def _tally(self, words: np.ndarray, page_starts: np.ndarray) -> scipy.sparse.csc_array:
        shape = (len(page_starts) - 1, self._words)
        uses = scipy.sparse.csr_array(
            (np.ones(len(words), np.float32), words, page_starts.astype(np.int32)), shape=shape
        )
        counts = uses.tocsc()  # which brings a page's uses of one word together, with no sorting
        counts.sum_duplicates()
        return counts


def _slots(keys: np.ndarray) -> np.ndarray:
    """Two words share one so rarely that it does not matter."""
    return np.asarray((keys * _MULTIPLIER) >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
