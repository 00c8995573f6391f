"""A batch's pages, addressed by document and page number."""

import numpy as np
import polars as pl

from overread.auditor.read.page_files import MOST_PAGES

NOT_THERE = -1


class PageIndex:
    """The pages are in order, so a document or a segment is a range of rows."""

    def __init__(self, pages: pl.DataFrame) -> None:
        self.text, self.numbers = pages["text"], pages["page_num"].to_numpy()
        self._keys = _key(pages["doc"].to_numpy(), self.numbers)

    def row(self, docs: np.ndarray, pages: np.ndarray) -> np.ndarray:
        first, end = self.rows(docs, pages, pages)
        return np.where(end > first, first, NOT_THERE)

    def rows(self, docs: np.ndarray, first_pages: np.ndarray, last_pages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each page range, and the row after its last."""
        first = np.searchsorted(self._keys, _key(docs, first_pages))
        return first, np.maximum(first, np.searchsorted(self._keys, _key(docs, last_pages), "right"))

    def rows_of(self, segments: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return self.rows(*(segments[name].to_numpy() for name in ("doc", "start_page", "end_page")))

    def whole(self, docs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.rows(docs, np.array(1), np.array(MOST_PAGES))

    def each(self, rows: pl.Series, change: pl.Expr) -> pl.Series:
        """An expression of `text` for these rows, worked out once for each page however often it is named."""
        distinct, copies = np.unique(rows.to_numpy(), return_inverse=True)
        return self.text.gather(distinct).to_frame().select(change).to_series().gather(copies)


def spread(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every member of many ranges: which range it is of, and its value."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts - first)[owners]


def _key(docs: np.ndarray, pages: np.ndarray) -> np.ndarray:
    keys: np.ndarray = docs.astype(np.int64) * (MOST_PAGES + 2) + np.clip(pages, 0, MOST_PAGES + 1)
    return keys
