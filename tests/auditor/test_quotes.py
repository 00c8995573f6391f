"""Where a snippet is, and whether it is honest."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import overread
from overread.auditor.quotes.folding import Text
from overread.auditor.quotes.grading import find
from tests.builders import NOTE, TEXT, bundle, changed, document, segment, write_lines

PAGE = TEXT[NOTE] + (
    "\nThe café-au-lait ﬁnding measures 12.5 mm, with 1,200 cells and grade 2-3 atypical change."
    "\nThere is no evidence of metastatic disease in the left axilla. "
    "Margins are negative.\nReview:\nNo rash on either arm"
    "\nMarker\nMethod\nResult\nHER2\nIHC\nEquivocal"
    "\nReceptor status is ER+ and PR- by stain. Two of seven nodes are involved."
)
SECOND = "The dressing was changed at the bedside and the wound looked clean and dry."
EVIDENCE = "segments.0.segment_composition.0.top_evidence.0"

QUOTES = {
    "She denies fever and has no chest pain": "exact",
    "SHE  DENIES FEVER AND HAS NO CHEST\nPAIN": "retyped",
    "The cafe au lait finding measures 12.5mm with 1200 cells": "retyped",
    "cough for three weeks ... Start an inhaler": "stitched",
    "Start an inhaler and return\nChief Complaint: cough": "stitched",
    "cough for three weeks Start an inhaler and return in 2 weeks": "stitched",
    "HER2 Equivocal": "stitched",
    "return in 2 weeks. The café-au-lait finding now measures 12.5 mm": "stitched",
    "Two of seven nodes are involved. The dressing was changed at the bedside": "stitched",
    "Two of 7 nodes are involved": "stitched",
    "ﬁnding measures 17.5 mm, with 1,200 cells": "altered",
    "ﬁnding measures 125 mm, with 1,200 cells": "altered",
    "2.5 mm, with 1,200 cells and grade": "altered",
    "The café-au-lait ﬁnding measures 12": "altered",
    "with 1,200 cells and grade 23 atypical change": "altered",
    "cells and grade 2-3 typical change": "altered",
    "There is evidence of metastatic disease": "altered",
    "left axilla. Margins are positive": "altered",
    "Margins are negative. Review:\nrash on either arm": "altered",
    "metastatic disease in the right axilla": "altered",
    "Physical Exam: Lungs are not clear": "altered",
    "Receptor status is ER- and PR- by stain": "altered",
    "Three of seven nodes are involved": "altered",
    "Bone marrow aspirate shows trilineage hematopoiesis": "not_found",
    "There is a large mass in the left lobe of the liver": "not_found",
    "?! --": "not_found",
}
RULE_OF = {"altered": ["snippet_altered"], "not_found": ["snippet_not_found"]}


def pages_of(doc, *texts):
    pages = bundle(doc)
    for page, text in zip(pages["pages"], texts, strict=False):
        page["text"] = text
    return pages


def quoting(snippet, page=1, anchors=..., doc_id="doc"):
    changes = {f"{EVIDENCE}.snippet": snippet, f"{EVIDENCE}.page": page, f"{EVIDENCE}.anchors_found": anchors}
    return changed(document(doc_id=doc_id), changes)


def rules(doc, *texts):
    return [issue.rule for issue in overread.validate(doc, pages_of(doc, *(texts or (PAGE, SECOND))))[0]]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quotes")
    docs = [quoting(quote, doc_id=str(number)) for number, quote in enumerate(QUOTES)]
    pages = write_lines(folder / "pages.jsonl", [pages_of(doc, PAGE, SECOND) for doc in docs])
    run = overread.audit(write_lines(folder / "in.jsonl", docs), pages, store=folder / "store")
    return run.issues, overread.sql("from evidence where segment_index = 1", store=folder / "store")


@pytest.mark.parametrize("quote", QUOTES)
def test_grades(graded, quote):
    issues, evidence = (table.filter(doc_id=str(list(QUOTES).index(quote))) for table in graded)
    assert evidence["grade"].item() == QUOTES[quote]
    assert issues["rule"].to_list() == RULE_OF.get(QUOTES[quote], [])


def test_a_quotes_place_is_stored_in_characters(graded):
    places = {row["snippet"]: PAGE[row["found_start"] : row["found_end"]] for row in graded[1].to_dicts()}
    assert places["She denies fever and has no chest pain"] == "She denies fever and has no chest pain"
    assert places["HER2 Equivocal"] == "HER2\nIHC\nEquivocal"
    assert places["The cafe au lait finding measures 12.5mm with 1200 cells"].endswith("12.5 mm, with 1,200 cells")


def test_an_alteration_is_spelled_out(graded):
    messages = " ".join(graded[0]["message"])
    assert '"17.5" where the page has "12.5"' in messages
    assert '"no" left out' in messages


def test_a_quote_on_another_page_of_its_segment_is_repointed():
    doc = quoting("the wound looked clean")
    run = overread.audit(
        write_lines(Path("in.jsonl"), [doc]), write_lines(Path("p.jsonl"), [pages_of(doc, PAGE, SECOND)])
    )
    assert run.issues.select("rule", "severity", "repaired").rows() == [("snippet_wrong_page", "MINOR", True)]
    assert run.repairs.select("old_value", "new_value").rows() == [("1", "2")]


@pytest.mark.parametrize("cited", [1, 4])
def test_a_quote_from_another_segment(cited):
    assert rules(quoting("There is a 6 mm nodule", cited)) == ["snippet_wrong_segment"]


def test_a_quote_from_a_blank_page_is_unchecked_and_not_invented():
    assert rules(quoting("words in a scanned image", 2), PAGE, " ") == ["pages_missing"]


def test_anchors():
    assert rules(quoting("has no chest pain", anchors=["physical  exam", "CHEST PAIN"])) == []
    assert rules(quoting("has no chest pain", anchors=["Physical Exam", "Findings"])) == ["anchor_not_found"]


def test_an_anchor_is_not_vouched_for_by_a_snippet_that_is_altered_or_on_another_page():
    assert "anchor_not_found" in rules(quoting("metastatic disease in the right axilla", anchors=["right axilla"]))
    assert "anchor_not_found" in rules(quoting("dressing was changed at the bedside", anchors=["bedside"]))


def test_a_snippet_is_placed_where_it_is_not_negated():
    page = "There is no tumor at the deep edge. Elsewhere we see tumor at the deep edge."
    found = find(Text("tumor at deep edge"), Text(page))
    assert (found.grade, found.start) == ("stitched", page.rindex("tumor"))


def test_a_line_on_most_pages_is_a_header():
    doc, banner = quoting("General Hospital Clinic"), "General Hospital Clinic\n"
    assert rules(doc, banner + PAGE, banner + SECOND, banner) == ["header_evidence"]
    assert rules(doc, banner + PAGE, banner + SECOND) == []
    assert rules(doc, f"Seen at {banner}{PAGE}", banner + SECOND, banner) == []


def test_a_document_of_two_thousand_pages():
    doc = changed(document(segment(NOTE, 1, 2000)), {f"{EVIDENCE}.snippet": "DRAIN OUTPUT ON DAY 1777 WAS SCANT"})
    texts = [TEXT[NOTE], *(f"Drain output on day {day} was scant." for day in range(2, 2001))]
    found, _ = overread.validate(doc, pages_of(doc, *texts))
    assert [issue.suggested_fix for issue in found] == ["Set page to 1777"]


@settings(max_examples=300)
@given(st.text(max_size=60), st.text("ab no12.,-+é\n", max_size=60), st.data())
def test_any_run_of_a_pages_words_is_found_and_no_text_breaks_the_search(noise, page, data):
    find(Text(noise), Text(page))
    find(Text(page), Text(noise + page[::2]))
    words = page.split()
    start = data.draw(st.integers(0, len(words)))
    quote = " ".join(words[start : start + 6]).upper()
    if any(character.isalpha() for character in quote):
        assert find(Text(quote), Text(page)).grade in ("retyped", "stitched")
