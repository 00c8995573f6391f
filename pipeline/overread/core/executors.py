"""Where a job's batch function runs. Model calls and commits stay with the caller, so limits hold across workers."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from overread.core.config import CoreSettings
from overread.core.threads import default_workers
from overread.errors import ConfigError, OverreadError, first_line

Work = Callable[[Any], Any]

RETRIES = 5  # of a batch whose worker died


@dataclass(frozen=True)
class Executor:
    workers: int  # how many batches to have under way
    place: Callable[[Work], Work] = lambda work: work


@contextmanager
def open_executor(settings: CoreSettings) -> Iterator[Executor]:
    if settings.executor == "local":
        yield Executor(settings.workers or default_workers())
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise ConfigError(
            '--executor ray needs the ray extra: in the project\'s folder, pip install ".[ray]"'
        ) from error

    is_ours = not ray.is_initialized()
    if is_ours:
        try:
            # The cluster at RAY_ADDRESS, or else one that is running here, or else a new local one.
            ray.init(log_to_driver=False, logging_level=logging.ERROR, include_dashboard=False)
        except (ConnectionError, ValueError) as error:
            raise ConfigError(f"cannot reach the Ray cluster: {first_line(error)}") from error
    remote = ray.remote(max_retries=RETRIES)(_apply)

    def place(work: Work) -> Work:
        shared = ray.put(work)

        def on_cluster(batch: Any) -> Any:
            try:
                return ray.get(remote.remote(shared, batch))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                raise OverreadError(f"Ray lost a batch {RETRIES} times: {first_line(error)}") from error

        return on_cluster

    try:
        yield Executor(settings.workers or int(ray.cluster_resources().get("CPU", 1)) + 1, place)
    finally:
        if is_ours:
            ray.shutdown()


def _apply(work: Work, batch: Any) -> Any:
    return work(batch)
