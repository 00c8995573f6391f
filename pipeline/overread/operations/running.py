"""Run a user's own job."""

from pathlib import Path
from typing import Any

from overread.core.inputs.reader import Input
from overread.core.job import Job
from overread.core.progress import Observer
from overread.core.runner import Outcome, run_job
from overread.settings import load_settings


def run(job: Job, inputs: Input, *, config: str | Path | None = None, **settings: Any) -> Outcome:
    """Run a job into the store. Any setting, such as `model` or `store`, may be given by name."""
    return run_job(job, inputs, load_settings(config, **settings), Observer())
