"""Where a run's batches are worked on. Model calls and commits stay with the caller, so limits hold across workers."""

import logging
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from overread.core.config import CoreSettings
from overread.core.threads import default_workers
from overread.errors import ConfigError, OverreadError, first_line

Work = Callable[[Any], Any]

RETRIES = 5  # of a batch whose worker died
PROBE_SECONDS = 30


@dataclass(frozen=True)
class Executor:
    """By default, threads of this process."""

    workers: int  # how many batches to have under way
    place: Callable[[Work], Work] = lambda work: work
    shares_store: bool = False  # whether its workers are other processes that can use the store's scratch folder

    @cached_property
    def call(self) -> Work:
        """Runs a function of no arguments on a worker."""
        return self.place(operator.call)

    @property
    def readers(self) -> int:
        """How many parts of an input to decode at once."""
        return self.workers if self.shares_store else min(self.workers, default_workers())


def local_executor(workers: int | None = None) -> Executor:
    return Executor(workers or default_workers())


@contextmanager
def open_executor(settings: CoreSettings, scratch: Path, local_workers: int | None) -> Iterator[Executor]:
    if settings.executor == "local":
        yield local_executor(settings.workers or local_workers)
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
    try:
        workers = settings.workers or int(ray.cluster_resources().get("CPU", 1)) + 1
        yield Executor(workers, _on_ray, _every_node_shares(scratch))
    finally:
        if is_ours:
            ray.shutdown()


def _on_ray(work: Work) -> Work:
    import ray

    remote, shared = ray.remote(max_retries=RETRIES)(_apply), ray.put(work)

    def on_cluster(batch: Any) -> Any:
        try:
            return ray.get(remote.remote(shared, batch))
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise OverreadError(f"Ray lost a batch {RETRIES} times: {first_line(error)}") from error

    return on_cluster


def _apply(work: Work, batch: Any) -> Any:
    return work(batch)


def _every_node_shares(folder: Path) -> bool:
    """Whether each machine with cores can write there, as a user whose private files this process can read."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def leave_file(path: str) -> None:  # nested, so that a worker need not import Overread to run it
        os.close(os.open(path, os.O_CREAT, 0o600))

    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    with TemporaryDirectory(dir=folder) as probed:
        files = {node: Path(probed, node) for node in nodes}
        probes = [
            ray.remote(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False))(
                leave_file
            ).remote(str(file))
            for node, file in files.items()
        ]
        ray.wait(probes, num_returns=len(probes), timeout=PROBE_SECONDS)
        return bool(nodes) and all(file.exists() and file.stat().st_uid == os.geteuid() for file in files.values())
