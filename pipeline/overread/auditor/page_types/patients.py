"""More than one patient in a packet, by record number, birth date and name together.

No one of them is enough: a patient has a number at each hospital, names change, and OCR misreads digits.
"""

from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import permutations
from typing import Any

import polars as pl

from overread.auditor.quotes.misreading import outlines

HEAD_CHARACTERS = 700  # of a page, where its banner is
MOST_IDENTITIES = 30  # compared in one packet
LEAST_DIFFERENCES = 2

OTHER_PATIENTS = pl.Schema({"doc": pl.Int32, "page_num": pl.Int64, "first_seen_on": pl.Int64, "differs_in": pl.String})


def _as_ocr_reads(words: str) -> str:
    alike = {
        "o": "[o0]",
        "l": "[l1]",
        "i": "[il1]",
        "e": "[ec]",
        "a": "[ao]",
        "t": "[tf]",
        "m": "(?:m|rn)",
        "n": "(?:n|ri)",
        "h": "[hb]",
    }
    return "".join(alike.get(character, character) for character in words)


_GAP = r"[ \t:#.=-]*"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _DIGIT = f"(?:{'|'.join(_MONTHS)})[a-z]*", "[0-9olis]"
_DATE = "|".join(
    [
        rf"{_DIGIT}{{1,4}}[-/.]{_DIGIT}{{1,2}}[-/.]{_DIGIT}{{1,4}}",
        rf"{_MONTH}\.? [0-9]{{1,2}},? [0-9]{{4}}",
        rf"[0-9]{{1,2}}[- ]{_MONTH}[-, ]+[0-9]{{2,4}}",
    ]
)
_NUMBER_LABEL = _as_ocr_reads("mrn|mr ?#|medical record(?: number| no)?|med[.]? rec[.]? ?(?:no|#)")
_BIRTH_LABEL = _as_ocr_reads("dob|d[.]o[.]b|date of birth|birth ?date")
_NAME_LABEL = _as_ocr_reads("patient name|patient|pt name")
_WORD = r"\p{Lu}[\p{L}0-9'-]+"
_NAME = rf"{_WORD},? (?:\p{{Lu}}\.? )?{_WORD}"
_PATTERNS = {
    "number": rf"(?i-u)\b(?:{_NUMBER_LABEL}){_GAP}((?:[a-z]{{1,4}}-?)?[0-9][0-9olis-]{{3,}})",
    "born": rf"(?i-u)\b(?:{_BIRTH_LABEL}){_GAP}({_DATE})",
    "name": rf"(?m)(?:(?i-u:\b(?:{_NAME_LABEL})|^{_as_ocr_reads('name')}) ?: *({_NAME}))",
}
_NAME_BEFORE_NUMBER = rf"(?m)^({_NAME}) +\(?MRN"
_SOMEONE_ELSE = ["subscriber", "guarantor", "insured", "holder", "mother", "father", "spouse", "parent", "donor"]
_OF_SOMEONE_ELSE = rf"(?i-u)\b(?:{'|'.join(_SOMEONE_ELSE)})(?:'s)? (?:{_BIRTH_LABEL}|{_NUMBER_LABEL})"
_AS_DIGITS = {"o": "0", "l": "1", "i": "1", "s": "5"}


def identities(pages: pl.DataFrame) -> pl.DataFrame:
    """The record number, birth date and name at the head of each page that has a number or a date."""
    head = pl.col("head")
    heads = pages.select("doc", "page_num", head=pl.col("text").str.head(HEAD_CHARACTERS))
    heads = heads.filter(head.str.contains(rf"(?i-u)\b(?:{_NUMBER_LABEL}|{_BIRTH_LABEL})"))
    # Picked out first, since replacing takes far longer than looking.
    shared = heads["head"].str.contains_any(_SOMEONE_ELSE, ascii_case_insensitive=True).arg_true()
    own = heads["head"].gather(shared).str.replace_all(_OF_SOMEONE_ELSE, "")
    heads = heads.with_columns(heads["head"].scatter(shared, own))
    found = heads.select(
        "doc", "page_num", "head", **{name: head.str.extract(pattern) for name, pattern in _PATTERNS.items()}
    )
    return found.with_columns(pl.col("name").fill_null(head.str.extract(_NAME_BEFORE_NUMBER))).drop("head")


def other_patients(pages: pl.DataFrame) -> pl.DataFrame:
    """For each packet that has a second patient, the first page of theirs, as `OTHER_PATIENTS`."""
    fields = list(_PATTERNS)
    seen = identities(pages).filter(pl.sum_horizontal(pl.col(fields).is_not_null()) >= LEAST_DIFFERENCES)
    seen = seen.unique(["doc", *fields], keep="first", maintain_order=True).filter(pl.col("doc").is_duplicated())
    seen = (
        seen.group_by("doc", maintain_order=True)
        .head(MOST_IDENTITIES)
        .with_columns(
            number=pl.col("number")
            .str.to_lowercase()
            .str.replace_many(_AS_DIGITS)
            .str.replace_all("[^0-9]", "")
            .str.strip_chars_start("0"),
            born=_date_parts(pl.col("born").str.to_lowercase()),
            name=pl.col("name").str.to_lowercase().str.extract_all(r"[\p{L}0-9']{2,}").list.sort(),
        )
    )
    pairs = seen.join(seen, on="doc", suffix="_before").filter(pl.col("page_num_before") < pl.col("page_num"))
    unequal = pl.sum_horizontal(pl.col(name) != pl.col(f"{name}_before") for name in fields)
    # Few pairs are left, so those are compared one by one.
    suspects = pairs.filter(unequal >= LEAST_DIFFERENCES).sort("doc", "page_num", "page_num_before")
    rows = [
        (pair["doc"], pair["page_num"], pair["page_num_before"], differences)
        for pair in suspects.iter_rows(named=True)
        if (differences := _differences(pair))
    ]
    return pl.DataFrame(rows, OTHER_PATIENTS, orient="row").unique("doc", keep="first", maintain_order=True)


def _date_parts(date: pl.Expr) -> pl.Expr:
    """Its three numbers as two digits each, sorted."""
    months = {month: f" {number} " for number, month in enumerate(_MONTHS, 1)}
    numeric = (
        date.str.replace(f"({'|'.join(_MONTHS)})[a-z]*", "$1").str.replace_many(months).str.replace_many(_AS_DIGITS)
    )
    return numeric.str.extract_all("[0-9]+").list.eval(pl.element().str.zfill(2).str.tail(2)).list.sort()


def _differences(pair: dict[str, Any]) -> str | None:
    tests: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
        "number": ("record number", _numbers_differ),
        "born": ("birth date", _dates_differ),
        "name": ("name", _names_differ),
    }
    differing = [
        words
        for name, (words, differ) in tests.items()
        if pair[name] and pair[f"{name}_before"] and differ(pair[name], pair[f"{name}_before"])
    ]
    return " and ".join([", ".join(differing[:-1]), differing[-1]]) if len(differing) >= LEAST_DIFFERENCES else None


def _numbers_differ(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() < 0.75


def _dates_differ(one: list[str], other: list[str]) -> bool:
    """By more than one digit, in whatever order day, month and year were written."""
    misread = (sum(a != b for a, b in zip("".join(one), "".join(order), strict=False)) for order in permutations(other))
    return min(misread) > 1


def _names_differ(one: list[str], other: list[str]) -> bool:
    """Neither the given name nor the family name is alike."""
    return all(
        SequenceMatcher(None, outlines(word), outlines(theirs)).ratio() < 0.75 for word in one for theirs in other
    )
