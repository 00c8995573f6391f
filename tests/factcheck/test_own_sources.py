from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import overread
from overread import FactChecker, OverreadError
from overread.factcheck.sources.own_text import PASSAGE_CHARACTERS, passages
from tests.factcheck.literature import corpus

pytestmark = pytest.mark.slow

FILLER = "The weather was mild that week. " * 9000


def test_each_row_is_held_to_its_own_text(cli, judge):
    long_note = f"{FILLER}Tea did not\r\ncure gout. {FILLER}"
    notes = ["A 60-year-old man came. Tea cured gout.", long_note, "Salt cured acne.", " "]
    pl.DataFrame({"id": list("abcd"), "statement": "Tea cures gout.", "The Note": notes}).write_csv("rows.csv")
    cli("factcheck", "rows.csv", "--against", "the note", "--model", judge)
    assert overread.sql("select status, evaluation, basis from verdicts order by statement_id").rows() == [
        ("done", "yes", "evidence"),
        ("done", "no", "evidence"),
        ("done", "maybe", "not_in_source"),
        ("invalid", None, None),
    ]
    start, end, quoted = overread.sql("from citations where statement_id = 'b'")["start", "end", "citation_text"].row(0)
    assert long_note[start:end] == quoted == "Tea did not\r\ncure gout."
    assert (
        "their columns are id, statement, the_note"
        in cli("factcheck", "rows.csv", "--against", "x", "--model", judge, expect=2).stderr
    )


def test_a_changed_source_is_checked_again_and_may_be_a_list(judge):
    checker = FactChecker(against="contexts", model=judge)
    for text, verdict in (("Tea cured gout.", "yes"), ("Tea did not cure gout.", "no")):
        rows = [{"id": 1, "statement": "Tea cures gout.", "Contexts": ["It rained.", text]}]
        assert checker.check_batch(rows)[0].evaluation == verdict


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("BACKGROUND: Tea 5 mg cures gout.\nRESULTS: It rained.", "yes"),
        ("We hypothesised that tea 5 mg cures gout. It rained.", "maybe"),
        ("Tea 50 mg cures gout.", "maybe"),
    ],
)
def test_a_source_must_state_the_claim(judge, source, verdict):
    assert FactChecker(corpus(), judge).check_statement("Tea 5 mg cures gout.", source=source).evaluation == verdict


def test_a_source_may_be_patient_text(judge, monkeypatch):
    monkeypatch.delenv("OVERREAD_ALLOW_GEMINI_PATIENT_TEXT")
    with pytest.raises(OverreadError, match="For patient text"):
        FactChecker(corpus(), "gemini/fake").check_statement("Tea cures gout.", source="Tea cured gout.")


@given(
    st.lists(st.sampled_from(["Word. ", "\n", "x" * 700, "a b " * 200, " " * 900, "Y" * 3500]), max_size=20).map(
        "".join
    )
)
def test_passages_are_short_and_leave_nothing_out(text):
    spans = list(passages(text))
    assert all(end - start <= PASSAGE_CHARACTERS for start, end in spans)
    edges = [(0, 0), *spans, (len(text), len(text))]
    assert not any(text[end:start].strip() for (_, end), (start, _) in pairwise(edges))


@pytest.mark.parametrize("where", ["corpus", "pubmed"])
def test_what_is_wrong_with_a_cited_paper(judge, outside, where):
    papers = {
        11: ("We describe a patient. Tea cured gout.", "Case Reports"),
        12: ("We tried it. Tea cured gout.", "Retracted Publication"),
        13: ("We tried it. Salt cured acne.", "Journal Article"),
    }
    for pmid, paper in papers.items():
        outside.add(pmid, *paper)
    files = corpus(
        [{"pmid": pmid, "abstract": text, "publication_types": kind} for pmid, (text, kind) in papers.items()]
    )
    checker = FactChecker(against="pmid", model=judge, **{where: files if where == "corpus" else True})
    cited = ["PMID: 11", "12.0", "https://pubmed.ncbi.nlm.nih.gov/13/", "99", "[99, 11]", "n/a"]
    results = checker.check_batch([{"statement": "Tea cures gout.", "PMID": each} for each in cited])
    assert [each.basis or each.status for each in results] == [
        *("evidence", "paper_retracted", "not_in_source", "paper_not_found", "evidence", "invalid")
    ]
    assert results[4].reason.startswith("The cited paper 99 ")
    assert [each.set_aside for each in results[4].evidence_list] == [None, "paper_not_found"]
    assert bool(outside.seen) == (where == "pubmed") and not outside.asked("esearch")

    (result,) = checker.check_batch([{"statement": "Tea cures gout. (PMID 13) Salt cures acne [PMID: 13]."}])
    assert [(each.claim, each.evaluation) for each in result.claims] == [
        ("Tea cures gout.", "maybe"),
        ("Salt cures acne.", "yes"),
    ]


def test_cited_papers_are_not_fetched_unasked():
    with pytest.raises(OverreadError, match="--pubmed"):
        FactChecker(against="pmid", model="ollama/fake")
