"""Ask a model many things at once, from ordinary blocking code."""

import asyncio
import hashlib
import json
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from overread.core.config import CoreSettings
from overread.core.models.batch import Batches, BatchService
from overread.core.models.caller import Caller
from overread.core.models.estimate import Estimate
from overread.core.models.exchange import Failure, Remedy, Request, Usage
from overread.core.models.failures import PastFailures
from overread.core.models.journal import Call, Journal
from overread.core.models.limits import Budget
from overread.core.models.spec import ModelSpec
from overread.core.progress import Observer
from overread.core.threads import result_of
from overread.errors import ConfigError

_DRY_RUN = Failure("not_asked", "this was a dry run", Remedy.STOP)


class ModelClient:
    """Answers from the cache where it can. The rest is called for, queued for a batch job or, in a dry run, counted.

    The calls run on an event loop of its own, so it works the same inside Jupyter's or a web server's.
    """

    def __init__(
        self, model: ModelSpec, settings: CoreSettings, journal: Journal, budget: Budget, observer: Observer
    ) -> None:
        if settings.batch and not model.has_batch_jobs:
            raise ConfigError("--batch needs a gemini/ or vertex/ model")
        if settings.batch and model.provider == "vertex" and not settings.batch_bucket:
            raise ConfigError('--batch on Vertex needs a Cloud Storage folder: set batch_bucket = "gs://BUCKET/FOLDER"')
        self.model, self.journal, self._settings, self._observer = model, journal, settings, observer
        self.estimate = Estimate()
        # Even a run without --batch collects earlier jobs, and does not pay again for what they hold.
        self._failures = PastFailures(model, settings, journal)
        self.batches = Batches(model, settings, journal, self._failures, budget, lambda: self._batch_service)
        self._identity = reply_identity(model, settings)
        self._caller = Caller(model, settings, journal, budget, observer)
        self._loop = asyncio.new_event_loop()
        if settings.deadline is not None:
            self._loop.call_later(settings.deadline, self._caller.halt, "the deadline has passed", True)
        self._thread = threading.Thread(target=self._loop.run_forever, name="overread-models", daemon=True)
        self._thread.start()

    def __enter__(self) -> ModelClient:
        return self

    def __exit__(self, *_: object) -> None:
        self._wait(self._caller.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def halted(self) -> Failure | None:
        """Why no more calls will be made, once that is so."""
        return self._caller.halted

    def halt(self, reason: str, abandon: bool = False) -> None:
        self._loop.call_soon_threadsafe(self._caller.halt, reason, abandon)

    def ask[Reply: BaseModel](
        self, requests: Sequence[Request[Reply]], advance: Callable[[int], None] = lambda _: None
    ) -> list[Reply | Failure]:
        """For each request, in order, a valid reply or the reason that there is none."""
        keys = [self._key(request) for request in requests]
        answers = self._from_cache(keys, requests)
        cached = len(answers)
        advance(cached)
        uncached = {at: key for at, key in enumerate(keys) if at not in answers}
        checks = [self.batches.waiting, self._failures.given_up]
        for reasons_not_to_ask in (*checks, self._failures.unfit_for_jobs) if self._settings.batch else checks:
            reasons = zip(uncached, reasons_not_to_ask(list(uncached.values())), strict=True)
            answers |= {at: reason for at, reason in reasons if reason and at not in answers}
        missed = {at: (keys[at], request) for at, request in enumerate(requests) if at not in answers}
        if self._settings.dry_run:
            self.estimate.add([request for _, request in missed.values()], cached)
            answers |= dict.fromkeys(missed, _DRY_RUN)
        elif self._settings.batch:
            answers |= {at: self.halted or self.batches.queue(*keyed) for at, keyed in missed.items()}
        elif missed:
            answers |= zip(missed, self._wait(self._caller.ask(list(missed.values()), advance)), strict=True)
            failed = {at: answer for at in missed if isinstance(answer := answers[at], Failure)}
            self._record([(keys[at], requests[at].item, each) for at, each in failed.items()])
            last_tries = zip(failed, self._failures.given_up([keys[at] for at in failed]), strict=True)
            answers |= {at: failure for at, failure in last_tries if failure}
        return [answers[at] for at in range(len(requests))]

    def collect_batches(self) -> None:
        """Take finished jobs' replies into the cache, first waiting for them all if the settings say so."""
        pause = 1.0
        while self.batches.collect() and self._settings.wait and not self.halted:
            self._observer.stage("Waiting for batch jobs")
            pause = min(pause * 1.5, self._settings.batch_poll_seconds)
            resume_at = time.monotonic() + pause
            while time.monotonic() < resume_at and not self.halted:
                time.sleep(min(pause, 0.1))

    @cached_property
    def _batch_service(self) -> BatchService:
        from overread.core.models.gemini import Gemini
        from overread.core.models.gemini_batch import DeveloperBatches, VertexBatches

        gemini = self._caller.provider
        assert isinstance(gemini, Gemini)
        return (
            VertexBatches(gemini, self._settings.batch_bucket or "") if gemini.on_vertex else DeveloperBatches(gemini)
        )

    def _from_cache[Reply: BaseModel](
        self, keys: Sequence[str], requests: Sequence[Request[Reply]]
    ) -> dict[int, Reply | Failure]:
        answers: dict[int, Reply | Failure] = {}
        calls, spoiled, model = [], [], str(self.model)
        for at, (request, cached) in enumerate(zip(requests, self.journal.replies(keys), strict=True)):
            if cached:
                call = Call(request.item, model, "ok", Usage(cached[1]), cached=True)
                try:
                    answers[at] = request.parse(cached[0])
                except Failure as failure:  # a batch job's reply meets its request's checks only now
                    spoiled.append((keys[at], request.item, failure))
                    call = call._replace(outcome=failure.outcome)
                calls.append(call)
        if not self._settings.dry_run:
            self.journal.log(calls)
            self.journal.discard(key for key, _, _ in spoiled)
            self._failures.record(spoiled, service_works=True)
            self.batches.note_invalid(spoiled, [keys[at] for at in answers])
        return answers

    def _record(self, failed: Sequence[tuple[str, str, Failure]]) -> None:
        """Once the service has stopped the run, its failures say nothing about their requests."""
        is_outage = self.halted is not None and self.halted.outcome != "over_budget"
        self._failures.record([] if is_outage else failed, self._caller.has_answered)

    def _key(self, request: Request[Any]) -> str:
        parts = [self._identity, request.system, request.schema, request.prompt]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _wait[Result](self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        return result_of(asyncio.run_coroutine_threadsafe(coroutine, self._loop))


@contextmanager
def open_clients(
    models: Sequence[ModelSpec], settings: CoreSettings, journal: Journal, observer: Observer
) -> Iterator[list[ModelClient]]:
    budget = Budget(settings)
    with ExitStack() as clients:
        yield [clients.enter_context(ModelClient(model, settings, journal, budget, observer)) for model in models]


def reply_identity(model: ModelSpec, settings: CoreSettings) -> list[object]:
    """Everything but the request that shapes a finished reply."""
    return [str(model), model.temperature, model.top_p, settings.thinking]
