"""The desk in a real headless Chromium, by keyboard alone."""

import shutil

import polars as pl
import pytest

import overread
from tests.builders import NOTE, RADIOLOGY
from tests.web.conftest import HOSTILE

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


@pytest.fixture
def page(link):
    with playwright.sync_playwright() as driver:
        # No name resolves but loopback, so the browser's own services reach nothing.
        offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page, problems, requests = browser.new_page(), [], []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(link)
        yield page
        browser.close()
    assert problems == []
    assert all(address.startswith(link.partition("?")[0]) for address in requests)


def follow(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_hundreds_of_types(page, link):
    types = {f"Form {number}": {} for number in range(200)}
    splits = pl.DataFrame({"doc_id": "fax", "page": [1, 3], "document_type": ["Form 150", "Form 7"]})
    overread.audit(splits, types=types)
    for choose in (lambda: page.keyboard.press("2"), lambda: page.select_option("[name=other_label]", "Form 199")):
        page.goto(f"{link.partition('?')[0]}item?id=fax")
        assert page.locator("[type=radio]").count() == 2
        choose()
        page.fill("[name=reviewer]", "First Reviewer")
        follow(page, "Enter")
    assert overread.sql("select label from reviews_history order by reviewed_at").rows() == [
        ("Form 150",),
        ("Form 199",),
    ]


def test_correcting_and_agreeing(page, stored):
    page.keyboard.press("j")
    follow(page, "Enter")
    assert "number_of_segments is 9" in page.inner_text("main")
    assert page.locator(".segment").count() == 2
    page.keyboard.type("4nas in q1")
    page.keyboard.press("Tab")
    page.keyboard.type("First Reviewer")
    follow(page, "Enter")

    assert page.inner_text("mark") == "Chief Complaint: cough for three weeks."
    assert HOSTILE in page.inner_text(".text")
    assert page.locator("img").count() == 0
    follow(page, "a")
    assert "Nothing is waiting" in page.inner_text("main")
    assert overread.sql("select item_id, reviewer, action, label, note from reviews order by reviewed_at").rows() == [
        ("count", "First Reviewer", "correct", RADIOLOGY, "as in q1"),
        (stored, "First Reviewer", "agree", RADIOLOGY, None),
    ]


def test_blind_mode_shows_the_machines_answer_only_afterwards(page):
    page.goto(page.url + "?blind=true&rule=label_contradicts_text")
    follow(page, "s")
    assert not any(word in page.inner_text("main") for word in ("ESCALATE", "reads as", "given"))
    assert page.locator("mark, [data-agree]").count() == 0
    page.keyboard.press("1")
    follow_after_naming(page)
    assert "reads as Radiology Report" in page.inner_text("main")
    assert overread.sql("select label, blind, rejected_rules from reviews").row(0) == (
        NOTE,
        True,
        ["label_contradicts_text"],
    )


def follow_after_naming(page):
    page.keyboard.press("Enter")  # the browser asks for the missing name
    page.keyboard.type("Second Reviewer")
    follow(page, "Enter")


def test_a_statement(page):
    page.goto(page.url + "?job=factcheck")
    follow(page, "s")
    assert page.inner_text("mark") == "Zorvat lowered blood pressure."
    assert HOSTILE in page.inner_text(".text")
    assert page.get_attribute("section a", "href") == "https://pubmed.ncbi.nlm.nih.gov/1/"
    page.keyboard.press("3")
    follow_after_naming(page)
    assert overread.sql("select label, machine_answer, given_label from reviews").row(0) == ("maybe", "yes", "no")
