"""The one retry loop. Providers say what went wrong, and this decides what to do about it."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from overread.core.config import CoreSettings
from overread.core.models.exchange import Failure, Provider, Remedy, Request, Usage
from overread.core.models.journal import Call, Journal
from overread.core.models.limits import Budget, Grant, OverBudget, Pace
from overread.core.models.patience import Patience
from overread.core.models.spec import CHARACTERS_PER_TOKEN, ModelSpec
from overread.core.progress import Observer

FIRST_BACKOFF_SECONDS = 0.5
RATE_LIMIT_WAITS = 7  # with no hint they add up to a minute, the window of most limits
LONGEST_WAIT_SECONDS = 900
FAILURES_BEFORE_PROBE = 8
PROBES = 4
PROBE_TIMEOUT_SECONDS = 30

_SERVICE_OUTCOMES = {"unreachable", "connection_lost", "timeout", "server_error", "rejected"}


class _Alive(BaseModel):
    ok: bool


_PROBE = Request("(health check)", "Answer in JSON.", 'Reply {"ok": true}.', _Alive)


class Caller:
    """Lives on the client's event loop."""

    def __init__(
        self, model: ModelSpec, settings: CoreSettings, journal: Journal, budget: Budget, observer: Observer
    ) -> None:
        self.model, self.settings, self.journal, self.observer = model, settings, journal, observer
        self.halted: Failure | None = None
        self._slots = asyncio.Semaphore(model.concurrency)
        self._probing = asyncio.Lock()
        self._asking: set[asyncio.Task[Any]] = set()
        self._sending: set[asyncio.Task[Any] | None] = set()
        self._budget = budget
        self._request_pace, self._token_pace = Pace(settings.requests_per_minute), Pace(settings.tokens_per_minute)
        self._admitting = asyncio.Lock()  # first come, first served, which keeps the riskiest rows first
        self._settled = asyncio.Event()
        self._patience = Patience(model.concurrency, self._say_waiting)
        self._answered = 0
        self._failures_in_a_row = 0

    @cached_property
    def provider(self) -> Provider:
        """Made on first use, so that a run from the cache imports no SDK and announces no destination."""
        provider: Provider
        try:
            if self.model.provider == "ollama":
                from overread.core.models.ollama import Ollama

                provider = Ollama(self.model, self.settings, self._announce)  # once its server has said where
            elif self.model.provider == "openai":
                from overread.core.models.openai import OpenAI

                provider = OpenAI(self.model, self.settings)
                self._announce(provider.destination)
            else:
                from overread.core.models.gemini import Gemini

                provider = Gemini(self.model, self.settings)
                self._announce(provider.destination)
        except Exception as error:  # each SDK has its own ways to refuse an address or a key
            detail = f"cannot set up {self.model}: check its host and credentials ({type(error).__name__})"
            raise Failure("not_asked", detail, Remedy.STOP) from error
        return provider

    def _announce(self, destination: str) -> None:
        self.observer.notice(f"Text is being sent to {self.model.name} on {destination}.")

    def _say_waiting(self, seconds: float, requests: int) -> None:
        self.observer.notice(
            f"Still waiting for {self.model}: no reply in {seconds:.0f} s, with {requests} request(s) sent. "
            f"A request is given {self.settings.timeout:g} s once it is its turn."
        )

    @property
    def has_answered(self) -> bool:
        return self._answered > 0

    async def close(self) -> None:
        self.halt("the client was closed", abandon=True)
        await asyncio.gather(*self._asking, return_exceptions=True)
        if "provider" in vars(self):
            await self.provider.close()

    def halt(self, reason: str, abandon: bool = False, outcome: str = "not_asked") -> None:
        """Start no more calls. Those in flight are paid for, so they finish unless abandoned."""
        self.halted = self.halted or Failure(outcome, reason, Remedy.STOP)
        for task in self._asking if abandon else self._asking - self._sending:
            if task is not asyncio.current_task():
                task.cancel()

    async def ask[Reply: BaseModel](
        self, requests: Sequence[tuple[str, Request[Reply]]], advance: Callable[[int], None]
    ) -> list[Reply | Failure]:
        if self.halted:
            return [self.halted] * len(requests)
        tasks = [asyncio.create_task(self._answer(key, request)) for key, request in requests]
        self._asking.update(tasks)
        for task in tasks:
            task.add_done_callback(self._asking.discard)
            task.add_done_callback(lambda _: advance(1))
        await asyncio.gather(*tasks, return_exceptions=True)  # asyncio prints any error that nobody collects
        return [self.halted if task.cancelled() and self.halted else task.result() for task in tasks]

    async def _answer[Reply: BaseModel](self, key: str, request: Request[Reply]) -> Reply | Failure:
        retries = waits = 0
        corrected = False
        async with self._slots:
            while True:
                await self._ensure_healthy()
                answered_before = self._answered
                try:
                    return await self._call(request, key)
                except Failure as error:
                    failure = error
                except Exception:
                    self.halt("the run stopped at an error")
                    raise
                match failure.remedy:
                    case Remedy.RETRY if retries + 1 < self.settings.attempts:
                        await asyncio.sleep(FIRST_BACKOFF_SECONDS * 2**retries * random.uniform(1, 1.5))
                        retries += 1
                    case Remedy.CORRECT if not corrected and self.settings.attempts > 1:
                        complaint = f"\n\nYour last reply could not be used: {failure.detail}. Answer again."
                        request, corrected = replace(request, prompt=request.prompt + complaint), True
                    case Remedy.WAIT if waits < RATE_LIMIT_WAITS and (failure.wait_seconds or 0) < LONGEST_WAIT_SECONDS:
                        self._pause_for(failure, waits)
                        # While others get through, the limit is only being shared.
                        waits = waits + 1 if self._answered == answered_before else 0
                    case Remedy.WAIT | Remedy.STOP:
                        self.halt(failure.detail)
                        return failure
                    case _:
                        if failure.outcome == "unreachable":
                            self.halt(failure.detail)
                        return failure

    async def _call[Reply: BaseModel](
        self, request: Request[Reply], key: str | None, timeout: float | None = None
    ) -> Reply:
        """One attempt, logged whatever comes of it. Only a valid reply is cached."""
        provider, timeout = self.provider, timeout or self.settings.timeout
        grant = await self._admit(request)
        started, usage, may_be_billed = time.monotonic(), Usage(), True

        def call(outcome: str) -> Call:
            return Call(request.item, str(self.model), outcome, usage, time.monotonic() - started)

        self._sending.add(asyncio.current_task())
        completion = None
        try:
            try:
                async with self._patience.waiting(timeout):
                    completion = await provider.complete(request, grant.max_tokens)
            except TimeoutError:
                raise Failure(
                    "timeout", f"no reply in {timeout:g} s; see the `timeout` setting", Remedy.RETRY
                ) from None
            usage = completion.usage
            self._answered += 1
            reply = request.parse(completion.text)
        except Failure as failure:
            usage = usage if usage.tokens else failure.usage
            may_be_billed = failure.outcome in ("timeout", "connection_lost", "cut_off")
            self._failures_in_a_row = self._failures_in_a_row + 1 if failure.outcome in _SERVICE_OUTCOMES else 0
            self.journal.log([call(failure.outcome)])
            raise
        except asyncio.CancelledError:
            self.journal.log([call("abandoned")])
            raise
        finally:
            self._sending.discard(asyncio.current_task())
            if completion or usage != Usage():  # not every server counts tokens
                self._patience.heard()
            self._settle(grant, usage, may_be_billed)
        self._failures_in_a_row = 0
        if key:
            self.journal.remember(key, completion.text, call("ok"))
        else:
            self.journal.log([call("ok")])
        return reply

    async def _admit(self, request: Request[Any]) -> Grant:
        """Wait until the rate limits and the budget allow one more call."""
        async with self._admitting:
            while not self.halted:
                await self._token_pace.wait()
                await self._request_pace.wait()
                try:
                    grant = self._budget.reserve(request, self.model.max_tokens)
                except OverBudget as reason:
                    self.halt(str(reason), outcome="over_budget")
                    continue
                if grant:
                    self._request_pace.use(1)
                    self._token_pace.use(grant.characters / CHARACTERS_PER_TOKEN)
                    return grant
                self._settled.clear()
                await self._settled.wait()
        raise replace(self.halted)

    def _settle(self, grant: Grant, usage: Usage, may_be_billed: bool) -> None:
        self._budget.settle(grant, usage, may_be_billed)
        self._token_pace.use(max(0, usage.tokens - grant.characters / CHARACTERS_PER_TOKEN))
        self._settled.set()

    def _pause_for(self, failure: Failure, waits: int) -> None:
        """A rate limit belongs to the account, so every call waits. Hints are rounded down to whole seconds."""
        hint = failure.wait_seconds
        self._request_pace.pause(FIRST_BACKOFF_SECONDS * 2**waits if hint is None else hint + min(hint, 1))

    async def _ensure_healthy(self) -> None:
        async with self._probing:
            if self._failures_in_a_row >= FAILURES_BEFORE_PROBE and not self.halted:
                await self._probe()

    async def _probe(self) -> None:
        """Tell a broken service from a run of bad rows, by asking it something trivial."""
        for attempt in range(PROBES):
            await asyncio.sleep(FIRST_BACKOFF_SECONDS * 2**attempt)
            try:
                await self._call(_PROBE, None, min(self.settings.timeout, PROBE_TIMEOUT_SECONDS))
            except Failure as failure:
                reason = failure.detail
                if failure.outcome in ("timeout", "rejected"):  # waiting longer would not change these
                    break
            if self._failures_in_a_row < FAILURES_BEFORE_PROBE:
                return
        self.halt(f"even a trivial request fails, so check the server and the model's settings: {reason}")
