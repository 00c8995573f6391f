"""What a snippet and its anchors look like, with no page to compare them to.

This is in polars because its regex engine is several times faster than DuckDB's. The rules read the flags.
"""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np
import polars as pl

from overread.auditor.tables.batch import BatchTables
from overread.settings import Policy

_EDGE = r"(?-u:\b)"  # the ASCII word boundary keeps the engine on its fast path
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"(?:[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
    rf"|{_MONTH} (?:[0-9]{{1,2}}(?:st|nd|rd|th)?,? )?[0-9]{{4}}|[0-9]{{1,2}}[- ]{_MONTH}[-, ]+[0-9]{{2,4}})"
)
_GAP = r"[\s:\#.=()-]*"
_HEADER = rf"""(?ix) {_EDGE} (?:
      (?:page|pg\.?) {_GAP} [0-9]+ \s* (?:of|/) \s* [0-9]
    | (?:fax|facsimile) {_GAP} (?:(?:no|number|to|from) {_GAP})? \+? [0-9] (?:[\s().-]*[0-9]){{6}}
    | (?:mrn|mr\s?\#|medical\ record\ (?:number|no|\#))
        (?: \s*[:\#] | {_GAP} [0-9] | [\s.=-]+ [a-z]{{1,4}}-?[0-9]{{4}} )
    | (?:dob|d\.o\.b|date\ of\ birth|birth\ ?date) (?: \.?\s*: | {_GAP} (?-x:{_DATE}) )
) | ^ \W* page \s+ [0-9]+ \W* $"""
_GENERIC_WORDS = "(?:the )?patient|patient (?:name|id)|pt|name|date|dob|date of birth|mrn|page|report|document|the"
_PAGE_NUMBER = r"(?:page|pg|p)?\.? ?[0-9]+(?: ?(?:of|/) ?[0-9]+)?"
_GENERIC_ANCHOR = rf"(?i)^[\s:#.,-]*(?:{_GENERIC_WORDS}|{_DATE}|{_PAGE_NUMBER}|)[\s:#.,-]*$"


def describe_snippets(batch: BatchTables, policy: Policy) -> BatchTables:
    snippets, anchors, most = batch.evidence["snippet"], pl.col("anchors_found"), policy.snippet_words_max
    is_vague = snippets.str.contains(_vague())
    evidence = batch.evidence.with_columns(
        is_vague=is_vague,
        is_blank=_matches(snippets, r"^\s*$", is_vague),
        is_header=_matches(snippets, _HEADER, snippets.str.contains("[0-9]|MRN|DOB")),
        is_too_long=_matches(snippets, rf"^\s*(?:\S+\s+){{{most}}}\S", _possible_spaces(snippets) >= most),
        has_generic_anchor=anchors.list.eval(pl.element().str.contains(_GENERIC_ANCHOR)).list.any(),
        anchor_count=anchors.list.len(),
    )
    return replace(batch, evidence=evidence)


def _matches(snippets: pl.Series, pattern: str, suspects: pl.Series) -> pl.Series:
    """Spend a costly pattern only on the snippets that a cheap test could not clear."""
    return suspects.clone().scatter(suspects.arg_true(), snippets.filter(suspects).str.contains(pattern))


def _possible_spaces(snippets: pl.Series) -> pl.Series:
    """At least each snippet's number of spaces, counted over the blocks of 16 bytes that it touches.

    As signed bytes, ASCII's spaces and everything outside ASCII are 32 or less.
    """
    _, offsets, text = snippets.to_arrow().buffers()
    may_be_space = np.frombuffer(text, np.int8) <= ord(" ")
    a_bit_each = np.packbits(may_be_space)
    to_whole_blocks = np.zeros(2 + len(a_bit_each) % 2, np.uint8)  # with a spare one, for the last snippet's end
    blocks = np.append(a_bit_each, to_whole_blocks).view(np.uint16)
    spaces_before = np.cumulative_sum(np.bitwise_count(blocks), dtype=np.uint32, include_initial=True)
    block_of_edge = np.frombuffer(offsets, np.int64)[: len(snippets) + 1] // 16
    first_block, last_block = block_of_edge[:-1], block_of_edge[1:]
    return pl.Series(spaces_before.take(last_block + 1) - spaces_before.take(first_block))


@cache
def _vague() -> str:
    """A lone word, or nothing but gene names. Capitals alone prove nothing: headings are written in them too."""
    lines = (files("overread.auditor.quotes") / "genes.txt").read_text("utf-8").splitlines()
    known = "|".join(symbol for line in lines if not line.startswith("#") for symbol in line.split())
    gene = rf"(?:(?i-u:{known})|[A-Z]{{2,6}}[0-9][A-Z0-9]{{0,4}}(?:[-/][0-9])?)"
    return rf"^\s*(?:\S{{0,40}}|[\s(\[]*{gene}(?:[\s,;/&+|-]+(?:(?:and|or)\s+)?{gene})*[\s.,;)\]]*)\s*$"
