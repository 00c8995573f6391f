import json
import random
from pathlib import Path

import polars as pl
import pytest

import overread
from overread.operations.evaluation.rates import difference, rate
from tests.builders import NOTE, OTHER, PATHOLOGY, RADIOLOGY, TEXT
from tests.fake_models import NOTHING_FOUND, Say

pytestmark = pytest.mark.slow

COLUMNS = ["doc_id", "start_page", "end_page", "document_type"]
GOLD = [("a", 1, 2, NOTE), ("a", 3, 4, RADIOLOGY), ("b", 1, 1, OTHER), ("b", 2, 4, NOTE), ("c", 1, 2, NOTE)]


def table(name, rows, confidence=None):
    frame = pl.DataFrame(rows, COLUMNS, orient="row")
    frame.with_columns(**{"confidence": pl.Series(confidence)} if confidence else {}).write_csv(name)
    return name


def test_every_measure_of_one_input(cli):
    given = [*GOLD[:2], ("b", 1, 2, OTHER), ("b", 3, 4, NOTE), ("c", 1, 2, "Unheard of"), ("d", 1, 1, NOTE)]
    table("given.csv", given, [0.95, 0.95, 0.6, 0.95, 0.5, 0.5])
    table("gold.csv", [*GOLD, ("e", 1, 1, NOTE)])
    (result,) = json.loads(cli("evaluate", "given.csv", "--gold", "gold.csv", "--json").stdout)["results"]
    wanted = {"documents": 3, "unreadable": 1, "missing_from_input": 1, "without_gold": 1}
    wanted |= {"page_accuracy": 0.7, "boundary_precision": 0.5, "boundary_recall": 0.5, "document_accuracy": 1 / 3}
    wanted |= {"wrong_among_accepted": 0.5, "miss_rate": 0.5, "false_alarm_rate": 0}
    assert {name: result[name] for name in wanted} == wanted
    confusions = [(each["right"], each["given"], each["pages"]) for each in result["confusions"]]
    assert confusions == [(NOTE, "(no segment)", 2), (NOTE, OTHER, 1)]
    assert [(each["from"], each["accuracy"]) for each in result["calibration"]["bins"]] == [(0.6, 0), (0.9, 1)]
    assert result["calibration"]["brier_score"] == pytest.approx((3 * 0.05**2 + 0.6**2) / 4)
    assert not Path(".overread").exists()


@pytest.mark.parametrize(("documents", "interval"), [(2, [-1, 1]), (100, [-0.03, 0.03])])
def test_inputs_that_agree_on_every_document_may_still_differ(documents, interval):
    all_right = (pl.Series([1] * documents),) * 2
    assert difference(all_right, all_right)["interval"] == interval


def test_a_page_in_two_types_is_wrong():
    (result,) = overread.evaluate(
        table("given.csv", [("c", 1, 2, NOTE), ("c", 2, 10**12, OTHER)]), gold=table("gold.csv", GOLD)
    )["results"]
    assert (result["page_accuracy"], result["confusions"][0]["given"]) == (0.5, "(two types)")


@pytest.mark.parametrize(("spoiled", "better"), [(3, None), (12, "second")])
def test_one_input_is_called_better_only_beyond_chance(cli, spoiled, better):
    gold = [(f"<b>{number}", 1, 3, NOTE) for number in range(30)]
    table("old.csv", [(*row[:3], OTHER) for row in gold[:spoiled]] + gold[spoiled:])
    Path("new.csv").write_text(Path(table("gold.csv", gold)).read_text().replace("doc_id", "File"))
    call = ["evaluate", "old.csv", "new.csv", "--gold", "gold.csv", "--columns", "doc_id=File"]
    comparison = json.loads(cli(*call, "--json", "--report", "drawn.html").stdout)["comparison"]
    assert (comparison["better"], comparison["documents_better_in"]) == (better, {"first": 0, "second": spoiled})
    assert comparison["page_accuracy"]["difference"] == pytest.approx(spoiled / 30)
    assert comparison["by_type"] == [{"document_type": NOTE, "pages": 90, "only_first": 0, "only_second": 3 * spoiled}]
    assert ("<svg" in (drawn := Path("drawn.html").read_text()), "&lt;b&gt;0" in drawn) == (True, True)
    assert ("new.csv types more pages rightly" in cli(*call).stdout) == bool(better)


@pytest.mark.parametrize(
    ("row", "words"),
    [(("a", 4, 5, NOTE), "gold of a, pages 4-5"), (("f", 1, 1, "Nope"), "line 7"), (("f", 2, 1, NOTE), "pages 2-1")],
)
def test_faulty_gold_is_refused(cli, row, words):
    assert words in cli("evaluate", table("in.csv", GOLD), "--gold", table("gold.csv", [*GOLD, row]), expect=2).stderr


def test_gold_of_other_documents_is_refused(cli):
    assert (
        "none of its"
        in cli("evaluate", table("in.csv", GOLD[:2]), "--gold", table("gold.csv", GOLD[2:]), expect=2).stderr
    )


def test_intervals_hold_when_a_documents_pages_are_wrong_together():
    chance, covered = random.Random(0), 0
    for _ in range(200):
        pages = pl.Series([chance.randint(1, 30) for _ in range(60)])
        low, high = rate("r", pages * pl.Series([int(chance.random() < 0.8) for _ in pages]), pages)["r_interval"]
        covered += low <= 0.8 <= high
    assert covered >= 180


@pytest.fixture
def packets():
    kinds = [NOTE, NOTE, PATHOLOGY, PATHOLOGY]
    rows = [
        {"doc_id": f"fax-{n}", "page": page, "document_type": kind, "text": f"{TEXT[kind]}\nSheet {n * 9 + page}."}
        for n in range(3)
        for page, kind in enumerate(kinds, 1)
    ]
    pl.DataFrame(rows).write_parquet("in.parquet")


@pytest.mark.usefixtures("packets")
def test_planted_mistakes_measure_each_model_alone_and_are_not_stored(cli, server):
    def answer(seen):
        """It sees only that a pathology report is labelled as something else."""
        first = seen.prompt.split("=== SEGMENT 1 ===")[1].split("=== SEGMENT")[0]
        finding = {"segment": 1, "page": 3, "passage": "Final Diagnosis: tubular adenoma", "rule": "merged_documents"}
        finding |= {"document_type": PATHOLOGY, "message": "Merged.", "suggested_fix": ""}
        return Say(json.dumps({"findings": [finding]}) if "Pages 1-4" in first else NOTHING_FOUND)

    server.answer = answer
    overread.audit("in.parquet")
    before = sorted(Path(".overread").rglob("*"))
    Path("overread.toml").write_text('[prices."ollama/fake"]\ninput = 1\noutput = 1')
    rules, model = json.loads(cli("evaluate", "--planted", "--model", "ollama/fake", "--json").stdout)["planted"][
        "checkers"
    ]
    caught = [{kind: share["caught"] for kind, share in each["kinds"].items()} for each in (rules, model)]
    assert [each["merged"] for each in caught] == [1, 1]
    assert [each["page_left_out"] for each in caught] == [1, 0]
    assert (model["false_alarm_rate"], model["requests"], model["cost"] > 0) == (0, model["caught_of"] + 3, True)
    assert not any("merged" in seen.prompt.partition("is labelled")[0][-30:] for seen in server.seen)
    assert sorted(Path(".overread").rglob("*")) == before


@pytest.mark.usefixtures("packets")
def test_a_model_that_fails_catches_and_misses_nothing(cli, server):
    server.answer = lambda seen: Say("not JSON")
    call = ["evaluate", "in.parquet", "--planted", "--sample", 1, "--model", "ollama/fake"]
    assert "nothing was sent" in cli(*call, "--dry-run").stdout
    assert not server.seen
    printed = cli(*call, expect=3).stdout
    assert ("none to judge" in printed, "are pending" in printed) == (True, True)
