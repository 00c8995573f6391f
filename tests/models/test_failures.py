"""Whatever a server does, no row is lost or wrongly accepted."""

import time
from itertools import count

import pytest

import overread
from tests.builders import decisions, document, documents
from tests.fake_models import Drop, Hang, Raw, Say

FAILURES = {
    "prose": Say("The classification looks fine to me."),
    "empty": Say(""),
    "other JSON": Say("{}"),
    "cut off": Say(ending="length"),
    "unfinished": Say(ending="unfinished"),
    "blocked": Say(ending="blocked"),
    "empty body": Raw(200, {}),
    "html": Raw(200, b"<html>Chief Complaint</html>"),
    "400": Raw(400, {"error": {"message": "Chief Complaint"}}),
    "500": Raw(500),
    "dropped": Drop(),
    "silent": Hang(),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_one_bad_row_fails_alone_and_only_it_is_asked_again(save, server, model, failure):
    files = save(documents(3))
    server.answer = lambda seen: FAILURES[failure] if "doc-1" in seen.prompt else Say()
    run = overread.audit(*files, model=model, timeout=0.5 if failure == "silent" else 30, attempts=2)
    assert decisions(run) == {"doc-0": "ACCEPT", "doc-1": "PENDING", "doc-2": "ACCEPT"}
    assert "Chief Complaint" not in str(run.summary)

    server.answer, server.seen = lambda seen: Say(), []
    assert set(decisions(overread.audit(*files, model=model)).values()) == {"ACCEPT"}
    assert server.asked_about() == ["doc-1"]


@pytest.mark.parametrize("failure", ["500", "dropped", "prose"])
def test_a_passing_failure_is_retried(save, server, model, failure):
    answers = iter([FAILURES[failure]])
    server.answer = lambda seen: next(answers, Say())
    assert decisions(overread.audit(*save([document()]), model=model)) == {"doc": "ACCEPT"}
    assert len(server.seen) == overread.sql("select count(*) from model_calls").item() == 2


def test_a_run_of_bad_rows_does_not_starve_the_rest(save, server):
    server.answer = lambda seen: Raw(500) if "Document bad" in seen.prompt else Say()
    run = overread.audit(*save(documents(12, "bad") + documents(3)), model="ollama/fake")
    assert run.summary["decisions"] == {"ACCEPT": 3, "REPAIRED": 0, "ESCALATE": 0, "PENDING": 12}


def test_a_rate_limit_is_waited_out_as_its_hint_says(save, server, model):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"}]
    limited = Raw(429, {"error": {"details": details}}, {"retry-after": "0.3"} if "ollama" in model else {})
    calls = count()
    server.answer = lambda seen: limited if next(calls) < 4 else Say()
    run = overread.audit(*save(documents(4)), model=model, concurrency=2, attempts=1)
    assert set(decisions(run).values()) == {"ACCEPT"}
    assert server.seen[2].at - server.seen[0].at >= 0.3


@pytest.mark.parametrize(
    ("spec", "answer", "remedy"),
    [
        ("ollama/fake", Raw(404, {"error": "model not found"}), "ollama pull fake"),
        ("ollama/fake", Raw(500), "check the server"),
        ("gemini/fake", Raw(404), "check its name"),
        ("gemini/fake", Raw(400, {"error": {"details": [{"reason": "API_KEY_INVALID"}]}}), "GEMINI_API_KEY"),
        (
            "gemini/fake",
            Raw(429, {"error": {"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}}),
            "daily quota",
        ),
        ("gemini/fake", Raw(429), "rate limit"),
    ],
)
def test_a_hopeless_service_stops_the_run_with_the_remedy(save, server, spec, answer, remedy):
    server.answer = lambda seen: answer
    run = overread.audit(*save(documents(200)), model=spec, concurrency=2)
    assert run.summary["pending"] == 200
    assert remedy in next(iter(run.summary["pending_reasons"]))
    assert len(server.seen) < 30


def test_a_server_that_never_answers_stops_the_run(save, server):
    server.answer = lambda seen: Hang()
    assert overread.audit(*save(documents(200)), model="ollama/fake", timeout=0.1).summary["pending"] == 200
    assert len(server.seen) < 30


def test_a_dead_server_stops_the_run_within_seconds(save, model, closed_port):
    started = time.monotonic()
    run = overread.audit(*save(documents(200)), model=model, host=closed_port)
    assert run.summary["pending"] == 200
    assert "cannot reach" in next(iter(run.summary["pending_reasons"]))
    assert time.monotonic() - started < 15


def test_an_address_that_cannot_be_used_is_named(save, model):
    run = overread.audit(*save([document()]), model=model, host="http://127.0.0.1:port")
    assert "check its host" in run.audits["pending_reason"].item()


def test_a_prompt_that_an_old_server_truncated_is_not_accepted(save, server):
    server.answer = lambda seen: Say(prompt_tokens=seen.body["options"]["num_ctx"])
    assert decisions(overread.audit(*save([document()]), model="ollama/fake")) == {"doc": "PENDING"}
