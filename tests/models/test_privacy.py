"""Patient text goes only where the user was told, and a password in an address goes nowhere."""

import json
from pathlib import Path

import pytest

import overread
from overread.core.config.models import without_secrets
from overread.core.maintenance import compact_store
from overread.core.models.addresses import is_cloud_host, ollama_address, openai_address
from overread.core.models.spec import choose_model, parse_model
from overread.core.store import manifest, writer
from overread.core.store.layout import File, Store
from overread.errors import ConfigError
from overread.settings import load_settings
from tests.builders import decisions, document, documents
from tests.factcheck.literature import by_wording, corpus
from tests.fake_models import Raw, Say

REMOTE = "https://elsewhere.example"


@pytest.fixture
def private(server, monkeypatch):
    monkeypatch.delenv("OVERREAD_ALLOW_GEMINI_PATIENT_TEXT")
    return server


@pytest.mark.parametrize("name", ["big:120b-cloud", "big:cloud", "big-cloud", "big:CLOUD", "big-Cloud:latest"])
def test_a_cloud_name_is_refused_with_nothing_sent(save, private, name):
    with pytest.raises(ConfigError, match=r"ollama\.com.*allow_third_party_patient_text"):
        overread.audit(*save([document()]), model=f"ollama/{name}")
    assert private.seen == private.described == []


def test_the_cloud_is_known_by_its_hosts_name():
    cloud = ["ollama.com", "https://OLLAMA.com.:443/", "u:p@api.ollama.com:443"]
    own = ["notollama.com", "http://ollama.com.example", "ollama.com@127.0.0.1", "ollama:11434", "http://[", "http://"]
    assert list(filter(is_cloud_host, cloud + own)) == cloud


def test_a_local_model_is_asked_about_once_and_not_in_a_dry_run(save, private):
    files = save(documents(5))
    overread.audit(*files, model="ollama/cloudy", dry_run=True)
    assert private.described == []
    assert overread.audit(*files, model="ollama/cloudy").complete
    assert private.described == [{"model": "cloudy"}]


def test_an_alias_is_refused_with_nothing_sent(save, private, cli):
    private.description = Raw(200, {"remote_host": REMOTE})
    path, pages = save(documents(9))
    said = cli("audit", path, "--pages", pages, "--model", "ollama/alias", expect=2).stderr
    assert (REMOTE in said, "is being sent" in said, private.seen) == (True, False, [])


@pytest.mark.parametrize("answer", [Raw(500), Raw(403), Raw(200, b"<html>")])
def test_nothing_is_sent_while_the_server_does_not_say_where_it_goes(save, private, answer):
    private.description = answer
    assert decisions(overread.audit(*save([document()]), model="ollama/fake")) == {"doc": "PENDING"}
    assert private.seen == []


def test_a_reply_from_elsewhere_stops_the_run(save, private):
    private.answer = lambda seen: Say(remote_host=REMOTE)
    with pytest.raises(ConfigError, match=f"text has been sent .*{REMOTE}"):
        overread.audit(*save(documents(9)), model="ollama/fake", concurrency=1)
    assert len(private.seen) == 1


def test_with_the_opt_in_the_notice_names_the_third_party(save, server, caplog):
    assert overread.audit(*save([document()]), model="ollama/big-cloud").complete
    assert caplog.messages == [f"Text is being sent to big-cloud on ollama.com, by way of Ollama at {server.url}."]


def test_the_fact_check_needs_no_opt_in_and_names_the_third_party(private, caplog):
    private.answer, private.description = by_wording, Raw(200, {"remote_host": REMOTE})
    corpus()
    assert overread.FactChecker("corpus.jsonl", "ollama/alias").check_statement("Alphamab heals gout").status == "done"
    assert f"on {REMOTE}, by way of" in caplog.text


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("http://user:hunter2@host:1/path", "http://host:1/path"),
        ("user:hunter2@host:1", "host:1"),
        ("https://user:hun@ter/2@host", "https://host"),
        ("https://host/?key=hunter2#x", "https://host/"),
        ("https://host?key=a@hunter2", "https://(hidden)"),
        ("http://[::1]:1", "http://[::1]:1"),
    ],
)
def test_an_address_without_its_secrets(address, shown):
    assert without_secrets(address) == shown


@pytest.mark.parametrize("form", ["http://user:hunter2@{}", "user:hunter2@{}", "http://{}/?key=hunter2"])
def test_a_password_reaches_no_notice_reason_or_run(save, model, closed_port, caplog, form):
    place = closed_port.removeprefix("http://")
    run = overread.audit(*save([document()]), model=model, host=form.format(place))
    stored = str(overread.sql("from runs_history").rows())
    assert (run.summary["pending"], place in stored) == (1, True)
    assert "hunter2" not in f"{stored} {run.audits.rows()} {caplog.text}"


def test_a_password_reaches_no_unit(cli):
    Path("overread.toml").write_text('host = "u:hunter2@127.0.0.1"\n[jobs.a]\ninputs = "in"\nmodel = "ollama/fake"')
    units = cli("schedule").stdout
    assert ("ollama/fake" in units, "hunter2" in units) == (True, False)


def test_compaction_scrubs_runs_that_were_stored_with_a_password(save):
    overread.audit(*save([document()]))
    store, file = Store(Path(".overread")), File("runs", "000001-end")
    rows = overread.sql("""select * replace ('{"host": "u:hunter2@h", "seed": 1}' as settings) from runs""")
    with manifest.rewriting(store, [file]):
        writer.write_unrecorded(store, *file, rows.to_arrow())
    compact_store(load_settings())
    assert json.loads(overread.sql("select settings from runs_history").item()) == {"host": "h", "seed": 1}


def test_vertex_needs_a_chosen_location_for_patient_text(save, server, vertex, monkeypatch, caplog):
    monkeypatch.delenv("GOOGLE_CLOUD_LOCATION")
    with pytest.raises(ConfigError, match="GOOGLE_CLOUD_LOCATION"):
        overread.audit(*save([document()]), model=vertex)
    server.answer = by_wording
    assert overread.FactChecker(corpus(), vertex).check_statement("Alphamab").status == "done"
    assert (len(server.seen), "location global" in caplog.text) == (1, True)


def test_a_shared_model_for_one_job_does_not_break_the_other(save, server, monkeypatch):
    path, pages = save([document()])
    for shared, given in (("local", pages), ("ollama/fake", None)):
        monkeypatch.setenv("OVERREAD_MODEL", shared)
        assert "model review (no --model)" in overread.audit(path, given).summary["not_checked"]
        with pytest.raises(ConfigError):
            overread.audit(path, given, model=shared)
    monkeypatch.setenv("OVERREAD_MODEL", "none")
    own = overread.Stages(score=print, cite=print)
    assert overread.FactChecker(corpus(), stages=own).settings.factcheck.judges == ("local",)


@pytest.mark.parametrize(
    ("name", "host", "words"),
    [
        ("gemini/any", None, "Developer API"),
        ("openai/any", "https://generativelanguage.googleapis.com/v1beta/openai/", "Developer API"),
        ("openai/any", "https://ollama.ai/v1", "third party"),
        ("vertex/any", None, "any country"),  # a key with no project is served from anywhere, whatever the location
    ],
)
def test_what_is_refused_before_any_connection(monkeypatch, name, host, words):
    monkeypatch.setenv("GOOGLE_API_KEY", "dummy")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-central1")
    settings = load_settings(model=name, host=host)
    assert str(choose_model(settings, False)) == name
    with pytest.raises(ConfigError, match=words):
        choose_model(settings, True)


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("api.openai.com/v1", "https://api.openai.com/v1"),
        ("ours.openai.azure.com", "https://ours.openai.azure.com"),
        ("gpu-server:8000/v1", "http://gpu-server:8000/v1"),
    ],
)
def test_a_public_service_is_never_reached_in_plain_text_for_want_of_a_scheme(host, address):
    assert openai_address(load_settings(host=host)) == address


def test_ollama_is_on_this_machine_unless_another_is_named():
    assert ollama_address(load_settings()) == "http://127.0.0.1:11434"


@pytest.mark.parametrize(("location", "project"), [("global", ""), ("us-central1", "ours")])
def test_vertex_takes_patient_text_at_a_location_that_it_will_honour(monkeypatch, location, project):
    for name, value in {"API_KEY": "dummy", "CLOUD_LOCATION": location, "CLOUD_PROJECT": project}.items():
        monkeypatch.setenv(f"GOOGLE_{name}", value)
    assert str(choose_model(load_settings(model="vertex/any"), True)) == "vertex/any"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"batch": True}, "needs --model"),
        ({"model": "other/any"}, "expected ollama/NAME"),
        ({"model": "ollama/"}, "expected ollama/NAME"),
        ({"model": "openai/any"}, "needs OPENAI_API_KEY"),
        ({"model": "gemini/any"}, "needs GEMINI_API_KEY"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_at_once(settings, words):
    with pytest.raises(ConfigError, match=words):
        choose_model(load_settings(**settings), False)


@pytest.mark.parametrize(("name", "most", "room"), [("openai", None, 2000), ("openai", 50, 50), ("ollama", None, 4096)])
def test_the_room_for_a_reply(name, most, room):
    assert parse_model(load_settings(model=f"{name}/any", context_tokens=8000, max_tokens=most)).max_tokens == room
