from importlib.util import find_spec

import pytest

import overread
from overread import FactChecker, OverreadError
from tests.factcheck.literature import DATA, corpus

needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="needs the local extra")


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setattr("overread.factcheck.local.judge.find_spec", lambda _: None)
    with pytest.raises(OverreadError, match=r"pip install 'overread\[local\]'"):
        FactChecker(corpus())


@needs_extra
def test_a_folder_with_no_model_is_named(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(OverreadError, match=r"cannot load the model .*empty"):
        FactChecker(corpus(), relevance_model=str(tmp_path / "empty")).check_statement("Alphamab")


@needs_extra
def test_the_real_models_on_the_sample():
    checker = FactChecker(DATA / "abstracts.jsonl")
    results = checker.check_batch(DATA / "statements.jsonl")
    assert [result.evaluation for result in results] == ["yes", "no", "no", "yes", "no", "yes", "maybe", "maybe"]
    assert all(0.45 <= result.probability <= 1 for result in results[:6])
    assert [result.basis for result in results[6:]] == ["conflicting", "no_documents"]
    for cited in (cited for result in results for cited in result.evidence_list):
        assert checker.abstract(cited.document_id).abstract[cited.start : cited.end] == cited.citation_text
    assert overread.sql("suspect_labels")["statement"].to_list() == ["Statins raise LDL cholesterol."]
    alone = checker.check_statement(results[1].statement)
    assert alone.probability == pytest.approx(results[1].probability, abs=0.002)
