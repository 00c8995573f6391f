"""Grade each snippet against the pages, in tiers, so that only the few hard cases pay for a search.

1. exact: on the cited page, letter for letter. Vectorised.
2. stitched: each of its lines or elided pieces is. Vectorised.
3. The rest are searched for one by one, and come out retyped, stitched, altered or not_found.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.text.align import SHORTEST_SKIP
from overread.auditor.text.book import NOT_THERE, Book, spread
from overread.auditor.text.folding import Text
from overread.auditor.text.search import Document

GRADE = pl.Enum(["exact", "retyped", "stitched", "altered", "not_found"])

PAGES_SAMPLED = 7  # for a line that repeats on most pages
LONGEST_RUNNING_LINE = 200

_PLACED = pl.Schema(
    [
        ("quote", pl.UInt32),
        ("grade", GRADE),
        ("found_page", pl.Int64),
        ("start", pl.Int64),
        ("end", pl.Int64),
        ("change", pl.String),
    ]
)


def grade_quotes(quotes: pl.DataFrame, book: Book) -> pl.DataFrame:
    """`quotes` has doc, page, snippet, and the first_page and last_page of its segment. The result is in its order."""
    rows = book.row(quotes["doc"].to_numpy(), quotes["page"].to_numpy())
    quotes = quotes.with_row_index("quote").with_columns(row=rows)
    cited = quotes.filter(pl.col("row") != NOT_THERE)
    cited = cited.with_columns(text=book.text.gather(cited["row"]))

    exact = _on_page(cited)
    placed = [exact.with_columns(grade=pl.lit("exact", GRADE))]
    placed.append(_stitched(cited.join(exact, on="quote", how="anti")).with_columns(grade=pl.lit("stitched", GRADE)))
    easy = _in_characters(pl.concat(placed), quotes, book)
    hard = pl.DataFrame(
        _searched(quotes.join(easy, on="quote", how="anti", maintain_order="left"), book), _PLACED, orient="row"
    )
    graded = pl.concat([easy.with_columns(change=None).select(_PLACED.names()).cast(_PLACED), hard]).sort("quote")
    return (
        graded.drop("quote")
        .rename({"start": "found_start", "end": "found_end"})
        .with_columns(repeats=_repeat(cited, exact, len(quotes), book))
    )


def _on_page(rows: pl.DataFrame) -> pl.DataFrame:
    """Where each snippet is in its text, in bytes. One that would split a word or a number is not there."""
    text, start, end = pl.col("text").cast(pl.Binary), pl.col("start"), pl.col("end")
    rows = rows.with_columns(start=pl.col("text").str.find(pl.col("snippet"), literal=True).cast(pl.Int64))
    rows = rows.drop_nulls("start").with_columns(end=start + pl.col("snippet").str.len_bytes())
    around = [start - 2, start - 1, start, end - 1, end, end + 1]
    values = (pl.when(at >= 0).then(text.bin.get(at.clip(0), null_on_oob=True)).fill_null(ord("\n")) for at in around)
    earlier, before, first, last, after, later = rows.select(v.alias(str(n)) for n, v in enumerate(values)).to_numpy().T
    splits_start = _is_word(before) & _is_word(first) | (before == ord(".")) & _is_digit(first) & _is_digit(earlier)
    splits_end = _is_digit(last) & (_is_digit(after) | (after == ord(".")) & _is_digit(later))
    is_line = (before == ord("\n")) & ((after == ord("\n")) | (after == ord("\r")))
    return rows.select("quote", "start", "end", is_line=is_line).filter(~(splits_start | splits_end))


def _is_digit(codes: np.ndarray) -> np.ndarray:
    return (codes >= ord("0")) & (codes <= ord("9"))


def _is_word(codes: np.ndarray) -> np.ndarray:
    lowered: np.ndarray = codes | 32
    return np.asarray(_is_digit(codes) | ((lowered >= ord("a")) & (lowered <= ord("z"))))


def _stitched(rows: pl.DataFrame) -> pl.DataFrame:
    cut = pl.col("snippet").str.replace_many(["[...]", "...", "…"], ["\n"], leftmost=True).str.split("\n")
    pieces = rows.select("quote", "text", snippet=cut).filter(pl.col("snippet").list.len() > 1).explode("snippet")
    pieces = pieces.with_columns(pl.col("snippet").str.strip_chars()).filter(pl.col("snippet") != "")
    numbered = pieces.select("text", "snippet").with_row_index("quote")
    places = _on_page(numbered.filter(pl.col("snippet").str.contains(" ", literal=True))).rename({"quote": "piece"})
    pieces = pieces.select("quote").with_row_index("piece").join(places, on="piece", how="left", maintain_order="left")
    skipped = pl.col("start") - pl.col("end").shift()
    is_doubtful = (pl.col("quote") == pl.col("quote").shift()) & skipped.is_between(2, SHORTEST_SKIP)
    pieces = pieces.with_columns(is_doubtful=pl.col("start").is_null() | is_doubtful.fill_null(False))
    whole = pieces.group_by("quote").agg(pl.min("start"), pl.max("end"), pl.col("is_doubtful").any())
    return whole.filter(~pl.col("is_doubtful")).select("quote", "start", "end", is_line=False)


def _in_characters(placed: pl.DataFrame, quotes: pl.DataFrame, book: Book) -> pl.DataFrame:
    cited = quotes.select("row", "page")[placed["quote"]]
    text = pl.lit(book.text.gather(cited["row"])).cast(pl.Binary)
    offsets = (text.bin.head(pl.col(name)).cast(pl.String).str.len_chars().alias(name) for name in ("start", "end"))
    return placed.with_columns(*offsets, found_page=cited["page"])


def _searched(quotes: pl.DataFrame, book: Book) -> Iterator[tuple[Any, ...]]:
    first, end = book.whole(quotes["doc"].to_numpy())
    rows = quotes.select("quote", "snippet", "page", "first_page", "last_page", first=first, end=end).sort("first")
    for (start, stop), group in groupby(rows.iter_rows(), key=lambda row: row[5:]):
        document = Document(dict(zip(book.numbers[start:stop].tolist(), book.text[start:stop], strict=True)))
        for quote, snippet, page, first_page, last_page, *_ in group:
            if found := document.locate(snippet, page, range(first_page, last_page + 1)):
                yield quote, found.match.grade, found.page, found.match.start, found.match.end, found.match.change
            else:
                yield quote, "not_found", None, None, None, None


def _repeat(cited: pl.DataFrame, exact: pl.DataFrame, count: int, book: Book) -> np.ndarray:
    """Whether each snippet is a whole line that most of its document's pages have."""
    is_short = pl.col("snippet").str.len_bytes() <= LONGEST_RUNNING_LINE
    lines = cited.filter(is_short).join(exact.filter("is_line"), on="quote", how="semi")
    repeats = np.zeros(count, bool)
    # Few lines are on a page beside their own, so those two pages are tried before a sample of them all.
    for is_final in (False, True):
        first, end = book.whole(lines["doc"].to_numpy())
        sizes = end - first
        tries = np.minimum(sizes, PAGES_SAMPLED) if is_final else np.minimum(sizes - 1, 2)
        owners, steps = spread(np.zeros_like(tries), tries)
        beside = ((lines["row"].to_numpy() - first)[owners] + 1 - 2 * steps) % sizes[owners]
        pages = book.text.gather(first[owners] + (steps * sizes[owners] // tries[owners] if is_final else beside))
        is_hit = pages.str.contains(pl.lit(lines["snippet"].gather(owners)), literal=True).to_numpy()
        lines = lines.filter(np.bincount(owners[is_hit], minlength=len(lines)) > tries // 2 * is_final)
        if lines.is_empty():
            break
    repeats[lines["quote"].to_numpy()] = True
    return repeats


def missing_anchors(evidence: pl.DataFrame, book: Book) -> pl.Series:
    """For each row, its anchors that the cited page does not have, as text. A page with no text misses none."""
    rows = book.row(evidence["doc"].to_numpy(), evidence["page"].to_numpy())
    anchors = evidence.select(
        "grade", "found_page", "page", "snippet", anchor="anchors_found", row=rows
    ).with_row_index()
    anchors = anchors.filter(pl.col("row") != NOT_THERE).explode("anchor").drop_nulls("anchor")
    wanted = pl.col("anchor").str.to_lowercase()
    is_quoted = pl.col("grade").is_in(["exact", "stitched"]) & (pl.col("found_page") == pl.col("page"))
    in_snippet = pl.col("snippet").str.to_lowercase().str.contains(wanted, literal=True)
    anchors = anchors.filter(~(is_quoted & in_snippet).fill_null(False))
    anchors = anchors.with_columns(text=book.text.gather(anchors["row"]))
    anchors = anchors.filter(~pl.col("text").str.to_lowercase().str.contains(wanted, literal=True)).sort(
        "row", maintain_order=True
    )

    is_missing = []
    for text, group in groupby(anchors.select("text", "anchor").iter_rows(), key=lambda row: row[0]):
        letters = Text(text).squeezed[0]
        is_missing += [Text(anchor).squeezed[0] not in letters for _, anchor in group]
    missing = (
        anchors.filter(pl.Series(is_missing, dtype=pl.Boolean)).group_by("index").agg(pl.col("anchor").str.join("; "))
    )
    return pl.repeat(None, len(evidence), dtype=pl.String, eager=True).scatter(missing["index"], missing["anchor"])
