import json
from pathlib import Path

import overread
from overread import FactChecker, Stages
from tests.builders import write_lines
from tests.factcheck.literature import by_wording, corpus, reply
from tests.fake_batches import FakeBatches, answered
from tests.fake_models import Say, gemini_body

ROWS = [{"statement": "Alphamab"}, {"statement": "Betanib"}]


def test_a_dry_run_asks_and_stores_nothing(cli, server):
    path = write_lines(Path("s.jsonl"), ROWS)
    done = cli("factcheck", path, "--corpus", corpus(), "--model", "ollama/x", "--dry-run", "--json", "-o", "out.json")
    assert (json.loads(done.stdout)["requests"], server.seen) == (2, [])
    assert overread.sql("from verdicts").is_empty() and not Path("out.json").exists()


def test_a_budget_leaves_the_rest_pending(server):
    server.answer = by_wording
    checker = FactChecker(corpus(), "ollama/fake", budget_requests=1)
    assert [checker.run(ROWS).summary["pending"] for _ in range(2)] == [1, 0]


def test_the_deadline_holds_without_a_model_server():
    checker = FactChecker(corpus(), deadline=0, stages=Stages(score=print, cite=print))
    assert checker.run(ROWS).summary["pending_reasons"] == {"the deadline has passed": 2}


def test_a_batch_job_is_collected_by_a_later_run(server):
    def result(line):
        echo = json.loads(answered(line)["response"]["candidates"][0]["content"]["parts"][0]["text"])["request_id"]
        text = json.dumps({"request_id": echo, **json.loads(reply().text)})
        return {"key": line["key"], "response": gemini_body(Say(text))}

    service = FakeBatches(server)
    service.produce = lambda lines: list(map(result, lines))
    checker = FactChecker(corpus(), "gemini/fake", batch=True)
    assert checker.run(ROWS).summary["pending"] == 2
    service.state = "SUCCEEDED"
    assert [result.evaluation for result in checker.check_batch(ROWS)] == ["yes", "yes"]
    assert (len(service.created), server.seen) == (1, [])
