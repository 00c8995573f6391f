import json

import polars as pl
import pytest

import overread
from overread import FactChecker, OverreadError
from overread.factcheck.judges.local import model_files
from overread.factcheck.judges.local.judge import LocalJudge
from tests.factcheck.literature import corpus, reply
from tests.fake_models import Raw

pytestmark = pytest.mark.slow

ROWS = [{"id": "a", "statement": "Alphamab cures gout"}]
REPLIES = {"yes": reply(), "no": reply("no", "contradicts"), "maybe": reply("maybe", "neutral"), "fail": Raw(400)}


@pytest.fixture(autouse=True)
def by_name(server):
    """Each model answers with the start of its own name."""
    server.answer = lambda seen: REPLIES[seen.body.get("model", "yes").rstrip("2")]


@pytest.mark.parametrize(
    ("votes", "verdict", "basis", "agree"),
    [
        ("yes yes2", "yes", "evidence", True),
        ("maybe maybe2", "maybe", "inconclusive", True),
        ("yes no", "maybe", "judges_disagree", False),
        ("yes maybe", "maybe", "judges_disagree", False),
        ("yes yes2 no", "maybe", "judges_disagree", False),
        ("no maybe no2", "no", "evidence", False),
    ],
)
def test_a_vote(votes, verdict, basis, agree):
    many = corpus([{"pmid": 10 + n, "abstract": "We tried. Alphamab cures gout."} for n in range(5)])
    result = FactChecker(many, [f"ollama/{name}" for name in votes.split()]).check_batch(ROWS)[0]
    assert (result.evaluation, result.basis, result.judges_agree, result.confidence) == (verdict, basis, agree, "low")
    assert result.reason.startswith("The judges disagree") != agree
    assert dict(overread.sql("select model, evaluation from votes").rows()) == {
        f"ollama/{name}": name.rstrip("2") for name in votes.split()
    }
    assert len(result.evidence_list) == len({name.rstrip("2") for name in votes.split()})


def test_a_failed_judge_leaves_the_row_pending_and_only_it_is_asked_again(cli, server, monkeypatch):
    command = ["factcheck", "--statement", "Alphamab cures gout", "--corpus", corpus(), "--json"]
    command += ["--model", "gemini/fake", "--model", "ollama/fail"]
    assert json.loads(cli(*command, "--dry-run").stdout)["requests"] == 2
    assert json.loads(cli(*command, expect=3).stdout)["results"][0]["evaluation"] is None
    assert ["temperature" in json.dumps(seen.body) for seen in server.seen] == [False, True]
    monkeypatch.setitem(REPLIES, "fail", reply())
    assert (json.loads(cli(*command).stdout)["disagreements"], len(server.seen)) == (0, 3)


def test_the_judges_share_a_budget_but_not_a_host(server):
    assert FactChecker(corpus(), ["ollama/yes", "ollama/no"], budget_requests=1).run(ROWS).summary["pending"] == 1
    assert len(server.seen) == 1
    with pytest.raises(OverreadError, match="several providers"):
        FactChecker(corpus(), ["ollama/yes", "gemini/fake"], host=server.url)


def test_a_cascade(server, monkeypatch):
    """In place of the downloaded models, the embedded judge is sure only about gout."""

    def cite(_, relevant):
        is_sure = pl.col("statement").str.contains("gout")
        stance = pl.when(is_sure).then(pl.lit("supports")).otherwise(pl.lit("neutral"))
        return relevant.with_columns(
            start=0,
            end=9,
            key_sentence="abstract",
            stance=stance,
            p_supports=is_sure * 0.99,
            p_contradicts=0.0,
            is_question=False,
        )

    monkeypatch.setattr(model_files, "ensure_installed", lambda: None)
    monkeypatch.setattr(LocalJudge, "announcements", lambda *_: [])
    monkeypatch.setattr(LocalJudge, "score", lambda _, hits: hits.with_columns(relevance_score=5))
    monkeypatch.setattr(LocalJudge, "cite", cite)
    rows = [{"statement": text} for text in ("Alphamab heals gout", "Betanib heals acne", "Zzz")]
    outcome = FactChecker(corpus(), "ollama/no", cascade=True).run(rows)
    assert outcome.claims["evaluation", "model", "judges_agree"].rows() == [
        ("yes", "local", None),
        ("no", "ollama/no", None),
        ("maybe", "local", None),
    ]
    assert (outcome.summary["cascade"]["calls_saved"], len(server.seen)) == (0.5, 1)
    assert FactChecker(corpus(), "ollama/no", cascade=True).check_statement("Alphamab heals gout").probability > 0.9
    voted = FactChecker(corpus(), ["local", "ollama/no"]).check_statement("Alphamab heals gout")
    assert (voted.evaluation, voted.probability, voted.p_yes) == ("maybe", None, None)
    with pytest.raises(OverreadError, match="needs a language model"):
        FactChecker(corpus(), cascade=True)


def test_other_commands_refuse_a_second_model(cli):
    assert "give one --model" in cli("audit", "x", "--model", "ollama/a", "--model", "ollama/b", expect=2).stderr
