import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import overread
from tests.auditor.plain_reading import findings
from tests.builders import LEVELS, TYPES, changed, document, segment, write_lines

FRACTIONS = [-0.1, 0, 0.01, 0.05, 0.1, 0.15, 0.16, 0.3, 0.5, 0.59, 0.6, 0.89, 0.9, 0.98, 0.99, 1, 1.01]


def spoiled_document(rng, doc_id):
    segments, start = [], 1
    for _ in range(rng.randint(1, 4)):
        kind, other = rng.sample(TYPES, 2)
        also = [(other, rng.choice(LEVELS[1:]), rng.choice([0.1, 0.3, 0.5]))] * rng.randint(0, 1)
        segments.append(segment(kind, start, start := start + rng.randint(0, 3), also))
        start += 1
    doc = document(*segments, doc_id=doc_id, dominant=rng.choice(segments)["dominant_type"])
    for _ in range(rng.randint(0, 3)):
        doc = changed(doc, rng.choice(list(_changes(rng, doc))))
    return doc


def _changes(rng, doc):
    yield {"total_pages": rng.choice([None, rng.randint(1, 12)])}
    yield {"number_of_segments": rng.choice([None, rng.randint(0, 4)])}
    yield {"vendor_signals": ["Quest"]}
    yield {"segments": rng.sample(doc["segments"], rng.randint(0, len(doc["segments"])))}
    listings = [("document_mixture", doc["document_mixture"], "overall_share")]
    if doc["segments"]:
        at = rng.randrange(len(doc["segments"]))
        listings.append(
            (f"segments.{at}.segment_composition", doc["segments"][at]["segment_composition"], "segment_share")
        )
        yield {f"segments.{at}.{rng.choice(['start_page', 'end_page', 'segment_page_count'])}": rng.randint(0, 10)}
        yield {f"segments.{at}.dominant_type": rng.choice(TYPES)}
        yield {f"segments.{at}.embedded_types": rng.choice([None, rng.sample(TYPES, rng.randint(0, 2))])}
    for path, entries, share in listings:
        entry = f"{path}.{rng.randrange(len(entries))}"
        yield {f"{entry}.{share}": rng.choice(FRACTIONS)}
        yield {f"{entry}.confidence": rng.choice(FRACTIONS)}
        yield {f"{entry}.presence_level": rng.choice(LEVELS)}
        yield {entry: ...} if rng.random() < 0.5 else {f"{entry}.top_evidence": []}


@settings(max_examples=8)
@given(st.randoms(use_true_random=True))
def test_the_rules_agree_with_a_plain_reading(rng):
    docs = [spoiled_document(rng, f"d{number}") for number in range(400)]
    with tempfile.TemporaryDirectory() as folder:
        run = overread.audit(write_lines(Path(folder, "in.jsonl"), docs), store=Path(folder, "store"))
    found = {doc["doc_id"]: Counter() for doc in docs}
    for doc_id, rule, index in run.issues.select("doc_id", "rule", "segment_index").rows():
        found[doc_id][rule, index] += 1
    for doc in docs:
        assert found[doc["doc_id"]] == findings(doc), doc
