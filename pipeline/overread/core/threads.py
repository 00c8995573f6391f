"""Threads for work that leaves the interpreter: polars, pyarrow and DuckDB all release the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait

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


def map_ahead[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    on_abort: Callable[[], None] = lambda: None,
) -> Generator[Result]:
    """`map` on threads, in order, drawing from `items` only one ahead of the workers.

    On an error or Ctrl-C, `on_abort` may hurry the running calls, which are then waited for.
    """
    running: deque[Future[Result]] = deque()
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_worker, "cancelled", cancelled))
    try:
        for item in items:
            stop_if_cancelled()  # where this is itself on a worker
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield result_of(running.popleft())
        while running:
            yield result_of(running.popleft())
    except BaseException:
        cancelled.set()
        on_abort()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
