"""Whatever a server does, no row is lost or wrongly accepted."""

import threading
import time
from itertools import count
from pathlib import Path

import pytest

import overread
from tests.builders import bundle, decisions, document, documents, write_lines
from tests.factcheck.literature import corpus
from tests.fake_models import Drop, Hang, Raw, Say

pytestmark = pytest.mark.slow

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


def test_each_bad_row_fails_alone_and_only_it_is_asked_again(save, server, model):
    bad = {name.replace(" ", "-"): failure for name, failure in FAILURES.items()}
    files = save([document(doc_id=name) for each in bad for name in (each, f"after-{each}")])
    server.answer = lambda seen: bad.get(seen.prompt.split()[1], Say())
    run = overread.audit(*files, model=model, timeout=1.5, attempts=2, concurrency=24)
    assert {name for name, decision in decisions(run).items() if decision != "ACCEPT"} == set(bad)
    assert run.summary["pending"] == len(bad) and "Chief Complaint" not in str(run.summary)

    server.answer, server.seen = lambda seen: Say(), []
    assert set(decisions(overread.audit(*files, model=model)).values()) == {"ACCEPT"}
    assert sorted(server.asked_about()) == sorted(bad)


def test_a_passing_failure_is_retried(save, server, model):
    firsts = {name: FAILURES[name] for name in ("500", "dropped", "prose")}
    files = save([document(doc_id=name) for name in firsts])
    server.answer = lambda seen: firsts.pop(seen.prompt.split()[1], Say())
    assert set(decisions(overread.audit(*files, model=model)).values()) == {"ACCEPT"}
    assert len(server.seen) == overread.sql("select count(*) from model_calls").item() == 6


def test_a_run_of_bad_rows_does_not_starve_the_rest(save, server):
    server.answer = lambda seen: Raw(500) if "Document bad" in seen.prompt else Say()
    run = overread.audit(*save(documents(12, "bad") + documents(3)), model="ollama/fake")
    assert run.summary["decisions"] == {"ACCEPT": 3, "REPAIRED": 0, "ESCALATE": 0, "PENDING": 12}


def test_a_rate_limit_is_waited_out_as_its_hint_says(save, server, model):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"}]
    limited = Raw(429, {"error": {"details": details}}, {"retry-after": "0.3"} if "gemini" not in model else {})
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
        ("openai/fake", Raw(429, {"error": {"code": "insufficient_quota"}}), "quota is used up"),
        ("openai/fake", Raw(401), "OPENAI_API_KEY"),
        ("openai/fake", Raw(404, {"error": {"code": "DeploymentNotFound"}}), "check its name"),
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


@pytest.mark.parametrize(
    ("spec", "answer"),
    [
        ("ollama/fake", Raw(400, {"error": "request (9000 tokens) exceeds the available context size (4096 tokens)"})),
        ("ollama/fake", Say(prompt_tokens=2048)),
        ("openai/fake", Raw(400, {"error": {"code": "context_length_exceeded"}})),
        ("openai/fake", Say(prompt_tokens=4096)),
    ],
)
def test_a_prompt_that_is_refused_or_cut_is_split(server, spec, answer):
    doc = document()
    pages = bundle(doc)
    pages["pages"][0]["text"] += " She is feeling much better." * 700
    server.answer = lambda seen: answer if len(seen.prompt) > 14_000 else Say()
    assert decisions(
        overread.audit(write_lines(Path("in.jsonl"), [doc]), write_lines(Path("p.jsonl"), [pages]), model=spec)
    ) == {"doc": "ACCEPT"}
    assert overread.sql("select outcome from model_calls order by called_at")["outcome"].to_list()[:2] == [
        "too_long",
        "ok",
    ]


def test_a_missing_permission_on_vertex_stops_the_run(save, server, vertex):
    server.answer = lambda seen: Raw(
        403, {"error": {"message": "Permission denied on resource (or it may not exist)."}}
    )
    run = overread.audit(*save(documents(50)), model=vertex, concurrency=2)
    assert "denied permission" in run.audits["pending_reason"][0] and len(server.seen) <= 2


def test_after_three_runs_a_person_gets_the_row(save, server):
    files = save(documents(2))
    server.answer = lambda seen: FAILURES["cut off"] if "doc-1" in seen.prompt else Say()

    def night(**settings):
        run = overread.audit(*files, **{"model": "ollama/fake"} | settings)
        return run.audits.filter(doc_id="doc-1")["decision", "checked"].row(0), server.asked_about().count("doc-1")

    assert [night() for _ in range(3)] == [
        (("PENDING", "text"), 1),
        (("PENDING", "text"), 2),
        (("ESCALATE", "text"), 3),
    ]
    assert "cut off" in overread.sql("select message from issues where rule = 'review_failed'").item()
    assert night(model="none") == night(policy={"mention_share_max": 0.2}) == (("ESCALATE", "text"), 3)
    server.answer = lambda seen: Say()
    assert night(policy={"mention_share_max": 0.2}, redo=True) == (("ACCEPT", "model"), 4)


def test_an_outage_of_many_nights_gives_up_on_nothing(server):
    checker, rows = overread.FactChecker(corpus(), "ollama/fake", attempts=1), [{"statement": "Alphamab"}]
    for answer, requests, gives_up in ((Raw(503), 4, False), (FAILURES["prose"], 7, True)):
        server.answer = lambda seen, answer=answer: answer
        reasons = [checker.run(rows).verdicts["pending_reason"].item() for _ in range(4)]
        assert (len(server.seen), reasons[-1].startswith("gave up")) == (requests, gives_up)


@pytest.mark.parametrize("reports_usage", [True, False])
def test_on_a_slow_server_the_queue_does_not_time_out_or_keep_silent(save, server, monkeypatch, caplog, reports_usage):
    if not reports_usage:
        bare = {"message": {"role": "assistant", "content": Say().text}, "done": True, "done_reason": "stop"}
        monkeypatch.setattr("tests.fake_models._ollama_body", lambda say: bare)
    monkeypatch.setattr("overread.core.models.patience.FIRST_NOTICE_SECONDS", 0.2)
    server.slot, server.answer = threading.Lock(), lambda seen: Say(after=0.5)
    assert overread.audit(*save(documents(5)), model="ollama/fake", concurrency=5, timeout=1.6, attempts=1).complete
    assert "Still waiting for ollama/fake" in caplog.text
