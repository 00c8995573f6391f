"""What is found, and what the index keeps of a paper. The papers are invented."""

import tarfile
from pathlib import Path

import pytest

from overread import FactChecker, OverreadError, build_index, fetch_abstract
from overread.factcheck.corpus.index import open_index
from tests.builders import write_lines
from tests.factcheck.literature import reply
from tests.factcheck.test_index import article, found, xml

MATH = '<mml:math xmlns:mml="http://www.w3.org/1998/Math/MathML">{}</mml:math>'


def indexed(*abstracts):
    rows = [{"pmid": number, "abstract": text} for number, text in enumerate(abstracts, 1)]
    build_index(write_lines(Path("c.jsonl"), rows), "index")


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        ("TNF\u03b1", "TNF-alpha"),
        ("TGF-β", "TGFbeta"),
        ("IFN-gamma", "IFN\u03b3"),
        ("NF-κB", "NFkappaB"),
        ("paediatric", "pediatric"),
        ("edema", "oedema"),
        ("tumours", "tumor"),
        ("randomised", "randomized"),
        ("fibre", "fibers"),
        ("diarrhoea", "diarrhea"),
    ],
)
def test_spellings_match(written, asked):
    indexed(f"It was {written}.", "Something else.")
    assert found(asked) == ["1"]


def test_an_abbreviation_counts_for_its_long_form():
    indexed("Heart failure is rare. Gout hurts. Gout spreads.", "Heart failure (HF) is rare. HF hurts. HF spreads.")
    assert found("heart failure") == ["2", "1"]


def test_headings_and_substances_are_searched():
    more = "<DescriptorName>Migraine Disorders</DescriptorName><NameOfSubstance>zetacillin</NameOfSubstance>"
    Path("a.nbib").write_text("PMID- 2\nOAB - It works.\nMH  - *Acne/drug therapy\nRN  - 0 (etamycin)\n")
    build_index([xml("a.xml", article(1, more=more)), "a.nbib"], "index")
    assert [found(text) for text in ("migraine", "zetacillin", "acne", "etamycin")] == [["1"], ["1"], ["2"], ["2"]]


def test_synonyms_are_found_and_are_no_other_drug(server):
    indexed("We tried it. Acetaminophen eases it.", "We tried it. Zetacillin calms it.")
    server.answer = lambda _: reply()

    def basis(statement, **settings):
        return FactChecker(index="index", model="ollama/fake", **settings).check_statement(statement).basis

    assert [basis("Paracetamol works."), basis("Zetamax works.")] == ["evidence", "no_documents"]
    assert basis("Zetamax works.", synonyms={"zetacillin": ["Zetamax"]}) == "evidence"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("10<sup>6</sup> and 10<sup>-8</sup>", "10^6 and 10^-8"),
        ("CD4<sup>+</sup>, CO<sub>2</sub> on the 2<sup>nd</sup>", "CD4+, CO2 on the 2nd"),
        (MATH.format("<mml:msup><mml:mn>10</mml:mn><mml:mn>5</mml:mn></mml:msup>"), "10^5"),
        (MATH.format("<mml:mfrac><mml:mn>1</mml:mn><mml:mrow><mml:mi>n</mml:mi>+2</mml:mrow></mml:mfrac>"), "1/(n+2)"),
        ("<i>" * 2000 + "deep" + "</i>" * 2000, "deep"),
    ],
    ids=range(5),
)
def test_markup_keeps_its_value(markup, text):
    build_index(xml("a.xml", article(1, f"<AbstractText>{markup}</AbstractText>")), "index")
    assert fetch_abstract("index", "1").abstract == text


def test_the_latest_version_is_kept():
    def version(number):
        return article(9, f"<AbstractText>V{number}.</AbstractText>").replace("<PMID>", f'<PMID Version="{number}">')

    def deletion(number):
        return f'<DeleteCitation><PMID Version="{number}">9</PMID></DeleteCitation>'

    build_index(xml("a.xml", version(2), version(1)), "index")
    build_index(xml("b.xml", deletion(1), article(5)), "index")
    assert fetch_abstract("index", "9").abstract == "V2."
    build_index(xml("c.xml", deletion(2)), "index")
    assert fetch_abstract("index", "9") is None


def test_links_count_against_the_right_paper():
    def linked(pmid, kind, other):
        return article(pmid, more=f'<CommentsCorrections RefType="{kind}"><PMID>{other}</PMID></CommentsCorrections>')

    records = [linked(1, "ExpressionOfConcernIn", 99), article(2), linked(3, "UpdateOf", 2), linked(4, "CommentIn", 3)]
    build_index(xml("a.xml", *records, linked(5, "RetractedandRepublishedIn", 98)), "index")
    assert [fetch_abstract("index", each).caution for each in "1234"] == ["concern", "superseded", None, None]
    assert fetch_abstract("index", "5") is None


def test_ids_as_spreadsheets_write_them(server):
    Path("c.csv").write_text("pmid,abstract\n101.0,Tried. Zinc works.\nn/a,Tried. Iron works.\nn/a,Tried. Tin works.\n")
    assert build_index("c.csv", "index").documents == 3
    assert fetch_abstract("index", found("iron")[0]).pmid is None
    server.answer = lambda _: reply()
    rows = [{"statement": "Zinc", "pmid": pmid} for pmid in ("101", "101.0", 101.0, "1010", "n/a")]
    results = FactChecker(index="index", model="ollama/fake", leave_out_source=True).check_batch(rows)
    assert [each.basis for each in results] == ["no_documents"] * 3 + ["evidence"] * 2


def test_a_table_with_no_abstracts_says_so():
    Path("c.csv").write_text('\ufeffPMID,Title\n"1","T"\n', "utf-8")
    with pytest.raises(OverreadError, match="no column is headed abstract"):
        build_index("c.csv", "index")


def test_a_released_index_is_upgraded_from_what_it_holds(server, caplog):
    """`overread index` of format 1 made it from two abstracts, of which number 2 was retracted."""
    with tarfile.open(Path(__file__).parents[1] / "store/released/index-1.tar.gz") as archive:
        archive.extractall(filter="data")
    before = fetch_abstract("index", "1")
    server.answer = lambda _: reply()
    (cited,) = FactChecker(index="index", model="ollama/fake").check_statement("anemia").evidence_list
    assert (cited.design, cited.subjects, cited.size, cited.year) == ("randomized_trial", "people", 40, 2010)
    assert "is being rebuilt from the abstracts that it holds" in caplog.text
    assert (fetch_abstract("index", "1"), open_index("index").manifest.retracted) == (before, {"2"})


def test_an_outdated_index_is_rebuilt_from_its_files(monkeypatch, caplog):
    indexed("Zinc works.")
    monkeypatch.setattr("overread.factcheck.corpus.build.FORMAT", 3)
    assert build_index(xml("a.xml", article(7)), "index").documents == 2
    assert "is being rebuilt from its files" in caplog.text
