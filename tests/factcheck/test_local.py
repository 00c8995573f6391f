from importlib.util import find_spec

import pytest

import overread
from overread import FactChecker, OverreadError
from overread.factcheck.judges.local.passages import Passage
from tests.factcheck.literature import DATA, corpus

needs_extra = pytest.mark.skipif(not find_spec("transformers"), reason="needs the local extra")


def test_without_the_extra_the_message_gives_the_command(monkeypatch):
    monkeypatch.setattr("overread.factcheck.judges.local.judge.find_spec", lambda _: None)
    with pytest.raises(OverreadError, match=r'pip install "\.\[local\]"'):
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
    assert results[4].reason.endswith('says: "Statins lowered LDL cholesterol by 38% on average."')
    for cited in (cited for result in results for cited in result.evidence_list):
        assert checker.abstract(cited.document_id).abstract[cited.start : cited.end] == cited.citation_text
    assert overread.sql("suspect_labels")["statement"].to_list() == ["Statins raise LDL cholesterol."]
    alone = checker.check_statement(results[1].statement)
    assert alone.probability == pytest.approx(results[1].probability, abs=0.002)


@needs_extra
def test_remembering_positions_changes_no_output():
    import torch
    import transformers

    from overread.factcheck.judges.local.networks import _project_positions_once

    small = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    relative = {
        "relative_attention": True,
        "position_buckets": 256,
        "share_att_key": True,
        "pos_att_type": ["c2p", "p2c"],
    }
    model = transformers.DebertaV2Model(transformers.DebertaV2Config(num_attention_heads=2, **small, **relative)).eval()
    texts = [torch.arange(length).repeat(rows, 1) for rows, length in ((1, 9), (3, 20))]
    before = [model(text).last_hidden_state for text in texts]
    _project_positions_once(model)
    assert all(torch.equal(model(text).last_hidden_state, old) for text, old in zip(texts, before, strict=True))


def test_a_quotation_is_the_finding_and_the_read_sentences_beside_it():
    abstract = (
        "We asked whether zinc helps. Mice were housed. Cages were cleaned. We found that zinc helps. It is cheap."
    )
    passage = Passage.of(abstract, {"zinc": 1, "help": 1})
    start, end, key_sentence = passage.quotation(passage.best())
    assert (abstract[start:end], key_sentence) == (
        "We found that zinc helps. It is cheap.",
        "We found that zinc helps.",
    )
