"""What was not read is not accepted, and is not held against the classifier."""

import io
from pathlib import Path

import pytest

import overread
from tests.builders import NOTE, OTHER, PATHOLOGY, TEXT, changed, decisions, document, frame_of, segment

pytestmark = pytest.mark.slow

BODY = "The wound is clean and dry."
SHIFTED = "".join(chr(ord(each) - 29) if each.isalpha() else each for each in TEXT[PATHOLOGY] * 2)
GARBAGE = [
    "(cid:54)(cid:56)" * 40,
    "".join(chr(0xF000 + ord(each)) for each in BODY),
    "\ufffd " * 50,
    "#$%&'(" * 30,
    SHIFTED,
]
EMPTY = [
    "",
    " \n" * 500,
    "03/04/2026 09:12 555-0142 P.003",
    "Jan 2 2027 9:14 AM  From: Lakeside Clinic  Fax (555) 555-0100\r\nPage 2 of 9",
    "Doe, Jo  MRN: 123456\n- 2 -",
    "This page intentionally left blank.",
]
SHORT = [
    "Signed by the pathologist on 01/02/2027 09:14",
    "Margins are clear. Page 2 of 2",
    "ABL1 ALK BRCA2 CDKN2B FGFR3 KRAS MSH2 PDGFRB PTEN TP53 " * 30,
]


def found(texts, label=NOTE, pages=None, **changes):
    """The issues of a segment whose pages hold these texts. None is a page that is not given."""
    doc = changed(document(segment(label, 1, pages or len(texts))), changes)
    given = [{"page_num": number, "text": text} for number, text in enumerate(texts, 1) if text is not None]
    return [(issue.rule, issue.message) for issue in overread.validate(doc, {"pages": given})[0]]


def cause(texts, **options):
    ((rule, message),) = found(texts, **options)
    assert rule == "pages_missing"
    return message


@pytest.mark.parametrize("total", [10, ...])
def test_absent_pages(total):
    assert "page 2 and 8 more are absent" in cause([TEXT[NOTE]], pages=10, total_pages=total)
    assert "page 3 is absent" in cause([TEXT[NOTE], BODY, None, *[BODY] * 7], total_pages=total)
    assert "page 1 is absent" in cause([None, *[BODY] * 9], total_pages=total)


def test_pages_that_only_the_classification_counts():
    assert "page 3-12 is absent" in dict(found([TEXT[NOTE], BODY], total_pages=12))["pages_missing"]


def test_a_segment_past_a_stated_last_page_is_still_the_classifiers_fault():
    assert [rule for rule, _ in found([TEXT[NOTE], BODY], pages=3, total_pages=2)] == ["page_bounds"]


@pytest.mark.parametrize("text", GARBAGE)
def test_one_page_of_garbage_is_enough(text):
    assert "page 1 has a garbage text layer" in cause([text], label=PATHOLOGY)
    assert "page 2 has a garbage text layer" in cause([TEXT[NOTE], text, BODY, BODY])


@pytest.mark.parametrize(
    "text", ["Genes tested: CDKNB, PTCHD", "BRAF KRAS NRAS ALK ROS RET MET TSC " * 30 + "PTPRT CTNNB PDGFRB " * 15]
)
def test_gene_names_lack_vowels_but_are_no_garbage(text):
    assert found([TEXT[NOTE], text]) == []


@pytest.mark.parametrize("text", EMPTY)
def test_a_third_of_a_segment_may_be_empty(text):
    assert found([TEXT[NOTE], text, BODY]) == []
    assert "page 2 and 1 more are blank" in cause([TEXT[NOTE], text, BODY, BODY, text])


@pytest.mark.parametrize("text", SHORT)
def test_a_page_with_little_prose_is_still_read(text):
    assert found([TEXT[NOTE], text]) == []


def test_a_label_is_not_faulted_by_the_pages_that_happen_to_be_readable():
    quote = {"segments.0.segment_composition.2.top_evidence.0.page": 2, "document_mixture.2.top_evidence.0.page": 2}
    assert cause([TEXT[OTHER], "", ""], label=PATHOLOGY, **quote)
    assert "admin_as_report" in dict(found([TEXT[OTHER], BODY, BODY], label=PATHOLOGY, **quote))


def test_audits_says_how_much_was_read_and_recognised():
    foreign = "Informe de anatomia patologica. Muestra: biopsia de mama."
    quote = {
        f"{at}.top_evidence.0.snippet": foreign for at in ("segments.0.segment_composition.0", "document_mixture.0")
    }
    docs = [document(segment(NOTE, 1, 3), doc_id=name) for name in ("english", "spanish")]
    texts = {"english": [TEXT[NOTE], "", BODY], "spanish": [foreign] * 3}
    pages = [{"doc_id": name, "page_num": n, "text": t} for name in texts for n, t in enumerate(texts[name], 1)]
    run = overread.audit(frame_of([docs[0], changed(docs[1], quote)]), frame_of(pages))
    assert run.audits.select("pages_read", "labels_confirmed", "text_recognised").rows() == [
        (2, True, True),
        (3, False, False),
    ]
    assert run.summary["unrecognised"] == 1


def pdf(pages, field=None):
    """A PDF by hand. Each page is its lines of text, and whether an image covers it."""
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % (b"/AcroForm << /Fields [4 0 R] >>" if field else b""),
        b"<< /Type /Pages /Count %d /Kids [%s] >>"
        % (len(pages), b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(pages)))),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        b"<< /Type /Annot /Subtype /Widget /FT /Tx /T (Entry) /V (%s) /Rect [50 50 500 70] >>" % (field or "").encode(),
    ]
    for text, has_image in pages:
        image = b"q 612 0 0 792 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G ID \x20\xf0 EI Q " * has_image
        drawn = image + b"BT /F 9 Tf 12 TL 20 770 Td %s ET" % b" ".join(
            b"(%s) '" % line.encode() for line in text.splitlines()
        )
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> "
            b"/Contents %d 0 R %s >>" % (len(objects) + 2, b"/Annots [4 0 R]" if field else b""),
            b"<< /Length %d >>\nstream\n%s\nendstream" % (len(drawn), drawn),
        ]
    file = io.BytesIO()
    file.write(b"%PDF-1.4\n")
    file.writelines(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    file.write(b"trailer << /Root 1 0 R >>\n%%EOF")
    return file.getvalue()


def audit_pdf(pages, field=None):
    pytest.importorskip("pypdfium2")
    Path("doc.pdf").write_bytes(pdf(pages, field))
    return overread.audit(frame_of([document(segment(NOTE, 1, len(pages)))]), "doc.pdf")


@pytest.mark.parametrize("on_it", ["", "01/02/2027 09:14 FAX 555-0100 P.002", "Lakeside Clinic copy"])
def test_one_scan_is_enough(on_it):
    run = audit_pdf([(TEXT[NOTE], False), (on_it, True), (BODY, False), (BODY, False)])
    assert run.issues["message"].item().endswith("page 2 is a scan with no text layer")


def test_a_blank_sheet_and_a_scan_with_a_text_layer_are_fine():
    assert decisions(audit_pdf([(TEXT[NOTE], True), ("", False), (BODY, False)])) == {"doc": "ACCEPT"}


def test_a_form_field_is_part_of_its_page():
    quoted, rest = TEXT[NOTE].split("\n", 1)
    assert decisions(audit_pdf([(rest, False)], field=quoted)) == {"doc": "ACCEPT"}
    assert "snippet_not_found" in audit_pdf([(rest, False)], field="Nothing of note").issues["rule"]
