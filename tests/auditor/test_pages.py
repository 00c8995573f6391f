import json
import random
from pathlib import Path

import matplotlib
import polars as pl
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import overread
from overread.errors import InputError
from tests.builders import bundle, changed, decisions, document, documents, page_rows, write_lines

pytestmark = pytest.mark.slow


def test_tables_bundles_and_frames_agree(save):
    docs = documents(3)
    path, table = save(docs)
    pl.DataFrame(list(map(bundle, docs))).write_parquet("bundles.parquet")
    forms = [table, write_lines(Path("b.jsonl"), map(bundle, docs)), "bundles.parquet", pl.DataFrame(page_rows(docs))]
    for number, pages in enumerate(forms):
        run = overread.audit(path, pages)
        assert run.audits.select("decision", "checked").unique().rows() == [("ACCEPT", "text")]
        assert run.summary["processed"] == (0 if number else 3)


def test_shuffled_pages_that_overflow_memory_reach_their_documents(monkeypatch):
    monkeypatch.setattr("overread.core.inputs.spill_buffer.MEMORY_BYTES", 0)
    monkeypatch.setattr("overread.core.items.record_plan.BATCH_BYTES", 100_000)
    docs = documents(60)
    rows = [row for row in page_rows(docs) if (row["doc_id"], row["page_num"]) not in {("doc-7", 4), ("doc-7", 5)}]
    random.Random(0).shuffle(rows)
    Path("pages").mkdir()
    pl.DataFrame(rows[:150]).write_parquet("pages/a.parquet", row_group_size=40)
    write_lines(Path("pages/b.jsonl"), rows[150:])
    run = overread.audit(write_lines(Path("in.jsonl"), docs), "pages")
    assert set(run.issues["doc_id"]) == {"doc-7"}
    assert len(run.audits) == 60


def test_total_pages_comes_from_the_pages():
    found, _ = overread.validate(document(), bundle(document()) | {"total_pages": 6})
    assert [issue.rule for issue in found] == ["page_gap"]
    assert overread.validate(changed(document(), {"total_pages": 2}), bundle(document())) == ([], 1.0)


def test_one_nameless_classification_and_one_bundle_are_a_pair():
    Path("scan.json").write_text(json.dumps(changed(document(), {"doc_id": ...})))
    Path("bundle.json").write_text(json.dumps(bundle(document())))
    assert decisions(overread.audit("scan.json", "bundle.json")) == {"scan": "ACCEPT"}


def test_a_batch_with_no_text_at_all():
    found, _ = overread.validate(document(), {"total_pages": 5, "pages": []})
    assert [issue.rule for issue in found] == ["pages_missing"] * 2


def test_a_document_without_pages_is_not_accepted(save):
    path, pages = save(documents(2))
    write_lines(pages, page_rows([document(doc_id="doc-0"), document(doc_id="stray")]))
    run = overread.audit(path, pages)
    assert run.audits.select("decision", "checked").rows() == [("ACCEPT", "text"), ("ESCALATE", "structure")]
    assert run.issues["rule"].to_list() == ["pages_missing"] * 2
    assert "pages.jsonl line 6" in run.summary["notes"][0]


@pytest.mark.parametrize(
    ("extra", "complaint"),
    [({"page_num": 0}, "numbered from 1"), ({"page_num": 1.5}, "whole number"), ({"page_num": 2}, "different text")],
)
def test_a_bad_page_is_reported_with_its_line(save, extra, complaint):
    path, pages = save(documents(2))
    write_lines(pages, [*page_rows(documents(2)), {"doc_id": "doc-1", "text": "other words", **extra}])
    run = overread.audit(path, pages)
    assert decisions(run) == {"doc-0": "ACCEPT", "doc-1": "ESCALATE"}
    assert "pages.jsonl line 11: page_num" in run.issues["message"].item()
    assert complaint in run.issues["message"].item()


def test_lost_leading_zeros_are_named(save):
    path, pages = save([document(doc_id="007"), document(doc_id="8")])
    run = overread.audit(path, write_lines(pages, [bundle(document(doc_id=7)), bundle(document(doc_id=8))]))
    assert decisions(run) == {"007": "ESCALATE", "8": "ACCEPT"}
    assert "leading zeros" in run.summary["notes"][1]


def page_texts():
    texts = [page["text"] for page in bundle(document())["pages"]]
    return [texts[0], "", *texts[2:]]  # a blank page keeps its number


def test_a_folder_of_text_files(save):
    Path("texts").mkdir()
    Path("texts/doc-0.txt").write_text("\f".join(page_texts()) + "\f\n", "utf-8-sig", newline="\r\n")
    Path("texts/doc-1.TXT").write_text("\f".join(page_texts()), "utf-16")
    run = overread.audit(save(documents(2))[0], "texts")
    assert set(run.issues.select("doc_id", "rule").rows()) == {("doc-1", "pages_missing")}
    assert "not UTF-8" in run.issues["message"][0]


def test_a_folder_of_pdfs(save):
    pytest.importorskip("pypdfium2")
    Path("pdfs").mkdir()
    for name, texts in {"doc-0": page_texts(), "doc-1": [""] * 5}.items():
        with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(f"pdfs/{name}.pdf") as pdf:
            for text in texts:
                figure = Figure((12, 4))
                figure.text(0.02, 0.5, text)
                pdf.savefig(figure)
    locked = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >> /Root" % (b"ab" * 32, b"cd" * 32)
    Path("pdfs/doc-2.pdf").write_bytes(Path("pdfs/doc-0.pdf").read_bytes().replace(b"/Root", locked))
    Path("pdfs/doc-3.pdf").write_bytes(b"%PDF-1.4 and no more")
    issues = overread.audit(save(documents(4))[0], "pdfs").issues
    assert set(issues["rule"]) == {"pages_missing"}
    causes = issues.select("doc_id", pl.col("message").str.extract("(scan|encrypted|damaged)")).unique().sort("doc_id")
    assert causes.rows() == [("doc-1", "scan"), ("doc-2", "encrypted"), ("doc-3", "damaged")]


def test_swapped_arguments_are_refused(save):
    path, pages = save(documents(2))
    with pytest.raises(InputError, match="does not hold classifications"):
        overread.audit(pages, path)
    with pytest.raises(InputError, match="does not hold pages"):
        overread.audit(path, path)
