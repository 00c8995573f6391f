import gzip
import json
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from overread import OverreadError, build_index, fetch_abstract
from overread.factcheck.corpus.index import open_index
from overread.factcheck.text.sentences import sentences
from tests.builders import write_lines
from tests.factcheck.literature import ABSTRACTS, corpus

MEDLINE = """
PMID- 11
DP  - 2018 Apr
TI  - A title that
      runs on.
LID - 10.0/eleven [doi]
AB  - Deltacin eases
      cramp.

TI  - No id
AB  - Lost.

PMID- 12
AB  - Deltacin cures cramp.
PT  - Retracted Publication
"""


def article(pmid, abstract="<AbstractText>Gammazole works.</AbstractText>", more=""):
    return (
        f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID><Article><Journal><JournalIssue><PubDate><MedlineDate>"
        "1999 Dec-2000 Jan</MedlineDate></PubDate></JournalIssue></Journal><ArticleTitle>On <i>E. coli</i>"
        f"</ArticleTitle><Abstract>{abstract}</Abstract></Article>{more}</MedlineCitation></PubmedArticle>"
    )


def xml(name, *records):
    content = f'<?xml version="1.0"?>\n<PubmedArticleSet>{"".join(records)}</PubmedArticleSet>\n'.encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return name


def found(text, **options):
    return [hit.document_id for _, hit in open_index("index").search(text, 10, **options)]


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "csv", "xlsx", "frame"])
def test_tables(kind):
    frame = pl.DataFrame(ABSTRACTS)
    if kind != "frame":
        getattr(frame, {"jsonl": "write_ndjson", "xlsx": "write_excel"}.get(kind, f"write_{kind}"))(f"c.{kind}")
    assert build_index(frame if kind == "frame" else f"c.{kind}", "index").documents == 4
    assert fetch_abstract("index", "1")[:6] == ("1", "Alphamab", ABSTRACTS[0]["abstract"], "1", None, 2010)
    assert fetch_abstract("index", "3").doi == "10.0/x"


@pytest.mark.parametrize("kind", ["ndjson", "parquet"])
def test_an_abstract_may_be_a_list_of_sentences(kind):
    getattr(pl.DataFrame({"doc_id": [7], "abstract": [['One "two". ', "Three."]]}), f"write_{kind}")(f"c.{kind}")
    build_index(f"c.{kind}", "index")
    assert fetch_abstract("index", "7")[2:4] == ('One "two". Three.', None)


def test_xml_keeps_labels_and_inline_text():
    parts = '<AbstractText Label="AIM">CO<sub>2</sub> &amp; us.</AbstractText><AbstractText>More.</AbstractText>'
    build_index(xml("a.xml.gz", article(5, parts)), "index")
    assert fetch_abstract("index", "5")[:6] == ("5", "On E. coli", "AIM: CO2 & us.\nMore.", "5", None, 1999)


def test_medline():
    Path("a.nbib").write_text(MEDLINE)
    report = build_index("a.nbib", "index")
    assert fetch_abstract("index", "11")[1:6] == (
        "A title that runs on.",
        "Deltacin eases cramp.",
        "11",
        "10.0/eleven",
        2018,
    )
    assert (found("deltacin"), report.retracted, report.damaged) == (["11"], 1, 1)
    assert "a.nbib line 10 has no PMID" in report.notes[0]


@pytest.mark.parametrize("together", [True, False])
def test_updates_replace_delete_and_retract(together):
    notice = '<CommentsCorrections RefType="RetractionOf"><PMID>3</PMID></CommentsCorrections>'
    base = xml("a.xml", *map(article, (1, 2, 3, 4)))
    update = xml(
        "b.xml",
        article(1, "<AbstractText>Revised.</AbstractText>"),
        article(9, "", notice),
        "<DeleteCitation><PMID>2</PMID></DeleteCitation>",
    )
    if not together:
        build_index(base, "index")
    assert build_index([base, update], "index").files_read == 1 + together
    assert (found("gammazole"), found("revised")) == (["4"], ["1"])
    build_index(xml("c.xml", article(3)), "index")
    assert found("gammazole") == ["4"]


def test_damaged_records_are_named_and_skipped(cli):
    xml("a.xml", article(5), article(6, "<AbstractText>a < b</AbstractText>"), article(7))
    Path("b.jsonl").write_text('{"id": "x", "abstract": "Fine."}\n{"id": "y", "abs\n{"abstract": "No id."}\n')
    report = json.loads(cli("index", "a.xml", "b.jsonl", "--index", "index", "--json").stdout)
    assert (report["documents"], report["damaged"]) == (3, 3)
    places = ["a.xml record 2", "b.jsonl line 2", "b.jsonl line 3"]
    assert all(place in note for place, note in zip(places, report["notes"], strict=True))


@pytest.mark.parametrize("rebuild", [False, True])
def test_a_failed_build_leaves_the_index_as_it_was(rebuild):
    build_index(corpus(), "index")
    cut = Path(xml("cut.xml.gz", *map(article, range(100, 400))))
    cut.write_bytes(cut.read_bytes()[:-40])
    with pytest.raises(OverreadError, match=r"cut\.xml\.gz: cannot be read"):
        build_index([xml("good.xml", article(1)), cut], "index", rebuild=rebuild)
    assert (found("alphamab"), found("gammazole")) == (["1"], [])
    assert build_index("good.xml", "index", rebuild=rebuild).documents == (1 if rebuild else 4)


def test_refusals(cli):
    Path("page.xml").write_text("<html></html>")
    assert "not PubMed XML" in cli("index", "page.xml", "--index", "index", expect=2).stderr
    with pytest.raises(OverreadError, match="did not finish"):
        open_index("index")
    with pytest.raises(OverreadError, match="holds other files"):
        build_index(corpus(), ".")
    with pytest.raises(OverreadError, match="nothing to index"):
        build_index(write_lines(Path("bare.jsonl"), [{"id": 1, "abstract": ""}]), "index")
    with FileLock("index/.build.lock"), pytest.raises(OverreadError, match="another process"):
        build_index(corpus(), "index")


def test_search():
    build_index(corpus(), "index")
    assert (found("vitamin D")[0], found("vitamin C")[0], found("type 1")[0], found("type 2")[0]) == (
        "3",
        "4",
        "4",
        "3",
    )
    assert found('alphamab: (AND "gout* [^~') == ["1"]
    assert found("?!") == []
    assert sorted(found("alphamab betanib vitamin", max_year=2010)) == ["1", "3", "4"]


@given(st.text(alphabet="aB2 .?\n(é") | st.text())
def test_sentences_hold_every_word_once(text):
    assert [word for start, end in sentences(text) for word in text[start:end].split()] == text.split()
