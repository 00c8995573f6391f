"""Go through an input's batches with nothing stored, and no model asked."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from overread.auditor.job import Audit
from overread.auditor.schema import SCHEMA
from overread.auditor.tables.batch import BatchTables
from overread.core.inputs.reader import Input
from overread.core.items.plan import Planning, every_batch
from overread.core.items.stored import StoredResults
from overread.core.pipeline import Pipeline
from overread.core.store.layout import Store


def read_batches(job: Audit, inputs: Input) -> Iterator[BatchTables]:
    """Each batch as it was read, before any step."""
    with TemporaryDirectory() as folder:
        store, pipeline = Store(Path(folder)), Pipeline(job)
        store.scratch.mkdir()
        source = job.source(inputs, job.settings.model_copy(update={"store": store.root}))
        plan = source.plan(Planning(StoredResults(store, SCHEMA)))
        for planned in every_batch(plan, job.batch_size):
            batch = pipeline.prepare(planned.load())
            assert isinstance(batch, BatchTables)
            yield batch
