"""What `content_hash` and `pages_hash` cover. Reviews are tied to them, so this is part of the store's format.

Each is a sum over stored rows, and so can be worked out again from the store alone.
"""

import numpy as np
import polars as pl

from overread.core.hashing import hash_rows

NO_PAGES, PAGES_GIVEN = 0, 1  # what `pages_hash` starts from

_ENTRY = ["document_type", "presence_level", "confidence"]
HASHED_COLUMNS = {
    "audits": ["dominant_type_overall", "number_of_segments", "vendor_signals"],
    "segments": [
        *("segment_position", "segment_index", "start_page", "end_page", "segment_page_count"),
        *("dominant_type", "embedded_types"),
    ],
    "composition": ["segment_position", *_ENTRY, "segment_share"],
    "mixture": [*_ENTRY, "overall_share"],
    "evidence": ["segment_position", "document_type", "evidence_position", "page", "snippet", "anchors_found"],
    "pages": ["page_num", "text"],
}
PARTS = ("segments", "composition", "mixture", "evidence")  # of a classification, besides its row in `audits`


def row_hashes(table: str, rows: pl.DataFrame) -> np.ndarray:
    return hash_rows(rows[HASHED_COLUMNS[table]], seed=list(HASHED_COLUMNS).index(table))
