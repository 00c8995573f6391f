import html
import re
import subprocess

import httpx
import pytest

import overread
from tests.builders import bundle, changed, document
from tests.factcheck.literature import by_words
from tests.fake_models import Raw
from tests.web.conftest import supporting

pytestmark = pytest.mark.slow

CLAIM = {"statement": "Zorvat lowers blood pressure"}


def test_audit_gives_the_same_objects_as_python(client):
    doc = changed(document(), {"segments.0.segment_page_count": 9})
    result = client.post("/api/audit", json={"classification": doc, "bundle": bundle(doc)}).json()
    assert result["issues"] == [issue.to_dict() for issue in overread.validate(doc, bundle(doc))[0]]
    assert (result["decision"], result["checked"], result["repairs"][0]["new_value"]) == ("REPAIRED", "text", "3")


def test_a_check_that_did_not_finish_is_never_a_plain_200(client, server):
    done = client.post("/api/fact-check", json=CLAIM | {"expected_answer": "Yes"})
    assert (done.status_code, done.json()["evaluation"], done.json()["matches_expected"]) == (200, "yes", True)

    server.answer = lambda seen: Raw(400) if "raises" in seen.prompt else supporting(seen)
    failing = {"statement": "Zorvat raises blood pressure"}
    pending = client.post("/api/fact-check", json=failing)
    assert (pending.status_code, pending.json()["evaluation"]) == (503, None)
    batch = client.post("/api/fact-check/batch", json={"statements": [failing, CLAIM]})
    assert (batch.status_code, [each["status"] for each in batch.json()["results"]]) == (207, ["pending", "done"])
    assert batch.json()["summary"]["verdicts"]["yes"] == 1


def test_a_bad_request_names_its_field(client):
    bodies = [
        ("/api/fact-check", {"statement": " "}, "statement"),
        ("/api/fact-check", {"statement": "x" * 50_001}, "statement"),
        ("/api/fact-check", CLAIM | {"expected_answer": "perhaps so"}, "expected_answer"),
        ("/api/fact-check/batch", {"statements": [CLAIM] * 501}, "statements"),
        ("/api/audit", {"classification": []}, "classification"),
        ("/api/reviews", {"item_id": "count", "reviewer": "r", "label": "FingerprintCache"}, "label"),
    ]
    for path, body, field in bodies:
        response = client.post(path, json=body)
        assert (response.status_code, field in response.text, "xxxx" in response.text) == (422, True, False)
    assert client.get("/api/audits?limit=99999").status_code == client.get("/?sample=-1").status_code == 422
    assert client.post("/api/audit", content=b" " * (17 << 20)).status_code == 413


def test_paged_reads(client, stored):
    page = client.get("/api/audits", params={"decision": "ACCEPT", "limit": 2, "offset": 1}).json()
    assert (page["total"], [row["doc_id"] for row in page["items"]]) == (3, ["doc-1", "doc-2"])
    assert [run["job"] for run in client.get("/api/runs").json()["items"]] == ["factcheck", "audit"]
    assert client.get("/api/verdicts").json()["items"][0]["evaluation"] == "yes"
    assert client.get(f"/api/audits/{stored}").json()["issues"][0]["rule"] == "label_contradicts_text"
    assert client.get("/api/audits/nobody").status_code == 404


def test_nothing_is_served_without_the_token_and_no_other_site_can_post(link, client):
    paths = ["/", "/item?id=count", "/docs", "/openapi.json", "/api/runs", "/?token=wrong"]
    with httpx.Client(base_url=client.base_url, trust_env=False) as browser:
        assert {browser.get(path).status_code for path in paths} == {401}
        assert browser.get("/api/runs", headers={"Authorization": "Bearer wrong"}).status_code == 401
        signed_in = browser.get(link).headers
        assert (signed_in["location"], signed_in["cache-control"]) == ("/", "no-store")
        assert (
            "HttpOnly" in signed_in["set-cookie"],
            "default-src 'none'" in signed_in["content-security-policy"],
        ) == (True, True)
        assert "send the token" in browser.get("/api/runs").text
        assert browser.post("/reviewer", data={"reviewer": "r", "then": "//other.example"}).headers["location"] == "/"
        assert [browser.get(path).status_code for path in paths] == [200, 200, 200, 200, 401, 401]
        form = {"item_id": "count", "reviewer": "r", "label": "Other"}
        for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
            assert browser.post("/review", data=form, headers={"Origin": origin}).status_code == 403
        assert browser.post("/review", data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
        assert browser.post("/review", content=iter([b"item_id=count&reviewer=r"])).status_code == 411
    assert overread.sql("from reviews").is_empty()


def test_signing_in_by_the_form_leads_back_to_the_page(link, client):
    token, own_site = link.partition("token=")[2], {"Origin": str(client.base_url).rstrip("/")}
    with httpx.Client(base_url=client.base_url, trust_env=False) as browser:
        assert browser.get("/api/runs", params={"token": token}).status_code == 401
        assert 'value="/item?id=count"' in browser.get("/item?id=count").text
        signed_in = browser.post("/sign-in", data={"token": token, "then": "/item?id=count"}, headers=own_site)
        assert signed_in.headers["location"] == "/item?id=count"


@pytest.mark.usefixtures("stored")
def test_the_command_prints_a_link_and_a_port_in_use_is_one_line(cli, server, spawn):
    link = spawn("serve", "--port", 0).stdout.readline().strip()
    assert httpx.get(link, trust_env=False, timeout=60).status_code == 303
    assert "try --port" in cli("serve", "--port", server.server_port, expect=2).stderr


def test_paragraphs_answers_and_sources(client, server):
    server.answer = by_words

    def check(**body):
        return client.post("/api/fact-check", json=body).json()

    paragraph = check(statement="Zorvat lowers pressure. It cures gout.", id="mine")
    assert [each["evaluation"] for each in paragraph["claims"]] == ["yes", "maybe"]
    assert (paragraph["statement_id"], paragraph["supported_share"]) == ("mine", 0.5)
    assert check(question="What lowers pressure?", choices=["Tea", "Zorvat"], answer="B")["evaluation"] == "yes"
    assert check(**CLAIM, source="Zorvat did not lower pressure.")["evaluation"] == "no"
    assert check(**CLAIM, pmid=7)["basis"] == "paper_not_found"
    mixed = client.post("/api/fact-check/batch", json={"statements": [CLAIM, CLAIM | {"pmid": 1}]})
    too_few = client.post("/api/calibrate", json={"labels": {"statements": [CLAIM | {"expected_answer": "yes"}]}})
    assert (mixed.status_code, too_few.status_code, "too few labels" in too_few.text) == (422, 422, True)
    stored = client.get("/api/verdicts").json()["items"][0]["statement_id"]
    assert client.get(f"/api/verdicts/{stored}").json()["evidence_by_year"][0]["supporting"] == 1
    assert client.get("/api/diff?runs=2&runs=2").json()["changed_examples"] == []


def test_the_examples_on_the_api_page_work(client, cli, server):
    cli("demo")
    server.answer = by_words
    commands = [html.unescape(each) for each in re.findall(r"<pre>(.*?)</pre>", client.get("/docs").text, re.DOTALL)]
    assert len(commands) == len(client.get("/openapi.json").json()["paths"])
    for command in commands:
        line = f"OVERREAD_TOKEN=secret; {command} --noproxy '*' -s -w ' %{{http_code}}'"
        reply = subprocess.run(line, shell=True, capture_output=True, text=True).stdout
        assert ("too few labels" in reply) if "calibrate" in command else reply.endswith((" 200", " 201")), command


def test_a_claim_that_is_too_long_is_the_callers_fault(client):
    reply = client.post(
        "/api/fact-check", json={"statement": "Zorvat lowers " + "very " * 3000 + "high pressure", "id": 7}
    )
    assert (reply.status_code, reply.json()["statement_id"]) == (422, "7")
