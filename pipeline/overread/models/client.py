"""Ask a model many things at once, from ordinary blocking code."""

import asyncio
import hashlib
import json
import threading
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from overread.config import Settings
from overread.models.caller import Caller
from overread.models.exchange import Failure, Reply, Request, Usage
from overread.models.journal import Call, Journal
from overread.models.spec import ModelSpec
from overread.progress import Observer

Result = TypeVar("Result")


class ModelClient:
    """Answers from the cache where it can, and otherwise through a Caller.

    The calls run on an event loop of its own, so it works the same inside Jupyter's or a web server's.
    """

    def __init__(self, model: ModelSpec, settings: Settings, journal: Journal, observer: Observer) -> None:
        self.model, self.journal = model, journal
        self._identity = reply_identity(model, settings)
        self._caller = Caller(model, settings, journal, observer)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="overread-models", daemon=True)
        self._thread.start()

    def __enter__(self) -> "ModelClient":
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

    def ask(
        self, requests: Sequence[Request[Reply]], advance: Callable[[int], None] = lambda _: None
    ) -> list[Reply | Failure]:
        """For each request, in order, a valid reply or the reason that there is none."""
        keys = [self._key(request) for request in requests]
        answers: dict[int, Reply | Failure] = {}
        hits = []
        for number, (request, cached) in enumerate(zip(requests, self.journal.replies(keys), strict=True)):
            if cached:
                with suppress(Failure):  # checks may have become stricter since it was cached
                    answers[number] = request.parse(cached[0])
                    hits.append(Call(request.item, str(self.model), "ok", Usage(cached[1]), cached=True))
        self.journal.log(hits)
        advance(len(hits))
        if missed := [number for number in range(len(requests)) if number not in answers]:
            asked = self._wait(self._caller.ask([(keys[number], requests[number]) for number in missed], advance))
            answers |= dict(zip(missed, asked, strict=True))
        return [answers[number] for number in range(len(requests))]

    def _key(self, request: Request[Any]) -> str:
        parts = [self._identity, request.system, request.schema, request.prompt]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def _wait(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


def reply_identity(model: ModelSpec, settings: Settings) -> list[object]:
    """Everything but the request that shapes a finished reply."""
    return [str(model), settings.temperature, settings.top_p, settings.thinking]
