"""The usual way: one document at a time, checking only the share sums and the page ranges."""

import sys

import pyarrow.parquet as pq
from pydantic import BaseModel


class Composition(BaseModel):
    segment_share: float


class Mixture(BaseModel):
    overall_share: float


class Segment(BaseModel):
    start_page: int
    end_page: int
    segment_composition: list[Composition]


class Classification(BaseModel):
    total_pages: int
    segments: list[Segment]
    document_mixture: list[Mixture]

    def is_sound(self):
        sums = [sum(entry.segment_share for entry in segment.segment_composition) for segment in self.segments]
        sums.append(sum(entry.overall_share for entry in self.document_mixture))
        in_range = all(1 <= segment.start_page <= segment.end_page <= self.total_pages for segment in self.segments)
        return in_range and all(round(abs(total - 1), 6) <= 0.01 for total in sums)


batches = pq.ParquetFile(sys.argv[1]).iter_batches(5000)
print(sum(not Classification.model_validate(row).is_sound() for batch in batches for row in batch.to_pylist()))
