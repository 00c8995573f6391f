"""Threads for work that leaves the interpreter: polars, pyarrow and DuckDB all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Self

MOST_DEFAULT_WORKERS = 8  # each holds a batch, so memory grows with them

_worker = threading.local()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers() -> int:
    return min(cores(), MOST_DEFAULT_WORKERS)


def result_of[Result](future: Future[Result]) -> Result:
    """Wait in short steps: polars' signal handler restarts a plain wait, which would then sit through Ctrl-C."""
    while not future.done():
        wait([future], timeout=0.1)
    return future.result()


def stop_if_cancelled() -> None:
    """Called from long loops, so that Ctrl-C need not wait for them."""
    if (cancelled := getattr(_worker, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


class Workers:
    """Threads that can serve several maps. Each thread keeps a heap of its own, so new ones for each map add up."""

    def __init__(self, count: int, on_abort: Callable[[], None] = lambda: None) -> None:
        self._count, self._on_abort, self._cancelled = count, on_abort, threading.Event()
        self._pool = ThreadPoolExecutor(count, initializer=setattr, initargs=(_worker, "cancelled", self._cancelled))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        """On an error or Ctrl-C, `on_abort` may hurry the running calls, which are then waited for."""
        try:
            if error_type:
                self._cancelled.set()
                self._on_abort()
        finally:
            self._pool.shutdown(cancel_futures=True)

    def map[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result]:
        """In order, drawing from `items` only one ahead of the workers."""
        running: deque[Future[Result]] = deque()
        for item in items:
            stop_if_cancelled()  # where this is itself on a worker
            running.append(self._pool.submit(function, item))
            if len(running) > self._count:
                yield result_of(running.popleft())
        while running:
            yield result_of(running.popleft())


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result]:
    with Workers(workers) as threads:
        yield from threads.map(function, items)
