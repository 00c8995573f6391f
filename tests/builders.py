"""Sound synthetic classifications and pages, for tests to spoil."""

import json
import time
from pathlib import Path

import polars as pl
import pyarrow as pa

from overread.core.store.layout import Store

STORED_TABLES = Store(Path("nowhere")).tables()
TYPES = NOTE, GENOMIC, PATHOLOGY, RADIOLOGY, OTHER = (
    "Clinical Note",
    "Genomic Report",
    "Pathology Report",
    "Radiology Report",
    "Other",
)
LEVELS = ["NO_EVIDENCE", "MENTION_ONLY", "EMBEDDED_RAW", "PRIMARY"]
CONFIDENCE = {"NO_EVIDENCE": 0.0, "MENTION_ONLY": 0.4, "EMBEDDED_RAW": 0.8, "PRIMARY": 0.95}
TEXT = {
    NOTE: "Chief Complaint: cough for three weeks.\nHistory of Present Illness: She denies fever and has no chest pain."
    "\nPhysical Exam: Lungs are clear.\nAssessment and Plan: Start an inhaler and return in 2 weeks.",
    GENOMIC: "Next-Generation Sequencing: solid tumor panel.\nAccession Number: G-1001\nKRAS c.35G>A p.G12D pathogenic"
    "\nTumor Mutational Burden: 4 mutations/Mb\nMethodology: hybrid capture.\nSigned by the laboratory director",
    PATHOLOGY: "Final Diagnosis: tubular adenoma, margins negative.\nGross Description: Received in formalin is a 4 mm "
    "polyp.\nMicroscopic Description: Sections show low grade dysplasia.\nSigned by the pathologist",
    RADIOLOGY: "CT Chest With Contrast: outpatient study.\nTechnique: axial images.\nComparison: none.\n"
    "Findings: There is a 6 mm nodule and no pleural effusion.\nImpression: Small nodule.",
    OTHER: "Fax Cover Sheet: records enclosed.\nTo: Oncology\nFrom: Medical Records\nNumber of pages: 3\n"
    "If you received this fax in error, please notify the sender.",
}


def entry(kind, level, share, page=1, share_field="segment_share"):
    line = TEXT[kind].splitlines()[0]
    evidence = [{"page": page, "snippet": line, "anchors_found": [line.partition(":")[0]]}]
    return {
        "document_type": kind,
        "presence_level": level,
        "confidence": CONFIDENCE[level],
        share_field: share,
        "top_evidence": [] if level == "NO_EVIDENCE" else evidence,
    }


def segment(kind, start, end, also=()):
    """`also` holds (type, level, share) for the types besides the dominant one."""
    parts = {kind: ("PRIMARY", round(1 - sum(share for *_, share in also), 6))}
    parts |= {name: (level, share) for name, level, share in also}
    return {
        "start_page": start,
        "end_page": end,
        "segment_page_count": end - start + 1,
        "dominant_type": kind,
        "embedded_types": [name for name, (level, _) in parts.items() if level == "EMBEDDED_RAW"],
        "segment_composition": [entry(name, *parts.get(name, ("NO_EVIDENCE", 0.0)), start) for name in TYPES],
    }


def document(*segments, doc_id="doc", dominant=None):
    segments = segments or (segment(NOTE, 1, 3), segment(RADIOLOGY, 4, 5))
    pages = sum(each["segment_page_count"] for each in segments)
    mixture = []
    for position, kind in enumerate(TYPES):
        entries = [(each["segment_composition"][position], each) for each in segments]
        best, owner = max(entries, key=lambda pair: LEVELS.index(pair[0]["presence_level"]))
        share = sum(row["segment_share"] * each["segment_page_count"] for row, each in entries) / pages
        mixture.append(entry(kind, best["presence_level"], round(share, 6), owner["start_page"], "overall_share"))
    return {
        "doc_id": doc_id,
        "dominant_type_overall": dominant or segments[0]["dominant_type"],
        "number_of_segments": len(segments),
        "total_pages": max(each["end_page"] for each in segments),
        "vendor_signals": [],
        "segments": [{"segment_index": index, **each} for index, each in enumerate(segments, 1)],
        "document_mixture": mixture,
    }


def documents(count, prefix="doc"):
    return [document(doc_id=f"{prefix}-{number}") for number in range(count)]


def bundle(classification):
    """Pages that bear a classification out."""
    pages = {}
    for each in classification["segments"]:
        shown = [row["document_type"] for row in each["segment_composition"] if row["top_evidence"]]
        for number in range(each["start_page"], each["end_page"] + 1):
            first = "\n".join(TEXT[kind] for kind in shown)
            pages[number] = first if number == each["start_page"] else f"Continued, sheet {'i' * (number % 9)}."
    listed = [{"page_num": number, "text": text} for number, text in pages.items()]
    return {"doc_id": classification.get("doc_id"), "total_pages": max(pages), "pages": listed}


def page_rows(classifications):
    return [{"doc_id": each["doc_id"], **page} for each in classifications for page in bundle(each)["pages"]]


def changed(original, changes):
    """A copy with values set at dotted paths, such as "segments.0.end_page". A value of ... deletes."""
    copy = json.loads(json.dumps(original))
    for path, value in changes.items():
        *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
        target = copy
        for step in parents:
            target = target[step]
        if value is ...:
            del target[last]
        else:
            target[last] = value
    return copy


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records))
    return path


def frame_of(records):
    return pl.DataFrame(pa.Table.from_pylist(records))


def wait_until(condition, seconds=60):
    give_up_at = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.005)


def decisions(run):
    return dict(run.audits.select("doc_id", "decision").rows())
