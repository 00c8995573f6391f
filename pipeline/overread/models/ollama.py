"""Ollama, through its SDK."""

import ssl
from typing import Any

import httpx
import ollama

from overread.config import Settings
from overread.models.exchange import Completion, Failure, Remedy, Request, Usage, http_failure, retry_after, too_long
from overread.models.spec import ModelSpec

CONNECT_SECONDS = 3


class Ollama:
    def __init__(self, model: ModelSpec, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self._tls: ssl.SSLContext = httpx.create_ssl_context()
        # One client per call in flight: a shared httpx pool spends CPU on the square of its connections.
        self._idle = [self._connect()]
        self.destination = f"Ollama at {self._idle[0]._client.base_url.copy_with(userinfo=b'')}"
        options = {
            "num_ctx": model.context_tokens,
            "num_thread": settings.ollama_threads,
            "temperature": settings.temperature or 0.0,
            "top_p": settings.top_p or 1.0,
            "repeat_penalty": 1.0,  # JSON and quotations repeat by nature
            "seed": 0,
        }
        self._options = {name: value for name, value in options.items() if value is not None}

    async def complete(self, request: Request[Any], max_tokens: int) -> Completion:
        client = self._idle.pop() if self._idle else self._connect()
        try:
            # `chat()` cannot send truncate or shift, and without them the server cuts a long prompt silently.
            response = await client._request(
                ollama.ChatResponse, "POST", "/api/chat", json=self._body(request, max_tokens)
            )
        except ollama.ResponseError as error:
            raise self._classify(error) from None
        except (ConnectionError, httpx.ConnectTimeout):
            detail = f"cannot reach {self.destination}: start `ollama serve` or set OLLAMA_HOST"
            raise Failure("unreachable", detail, Remedy.RETRY) from None
        except httpx.HTTPError:
            raise Failure("connection_lost", "the connection was lost", Remedy.RETRY) from None
        except (ValueError, TypeError):
            raise Failure("server_error", "the server's answer was not Ollama's", Remedy.RETRY) from None
        finally:
            self._idle.append(client)

        usage = Usage(response.model, response.prompt_eval_count, response.eval_count)
        if not response.done or response.done_reason != "stop":
            raise Failure("cut_off", "the reply was cut off; a larger max_tokens may help", Remedy.GIVE_UP, usage)
        if (response.prompt_eval_count or 0) >= self._model.context_tokens:  # a server too old to know `truncate`
            failure = too_long()
            failure.usage = usage
            raise failure
        return Completion(response.message.content or "", usage)

    async def close(self) -> None:
        for client in self._idle:
            await client.close()  # type: ignore[no-untyped-call]

    def _connect(self) -> ollama.AsyncClient:
        # Text goes to the named server and nowhere else: not to a proxy from the environment, nor where it redirects.
        return ollama.AsyncClient(
            self._settings.host,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            verify=self._tls,
            trust_env=False,
            follow_redirects=False,
        )

    def _body(self, request: Request[Any], max_tokens: int) -> dict[str, Any]:
        body = {
            "model": self._model.name,
            "messages": [{"role": "system", "content": request.system}, {"role": "user", "content": request.prompt}],
            "format": request.schema,
            "options": self._options | {"num_predict": max_tokens},
            "stream": False,
            "truncate": False,
            "shift": False,
        }
        if level := self._settings.thinking:
            body["think"] = {"true": True, "false": False}.get(level.lower(), level.lower())
        return body

    def _classify(self, error: ollama.ResponseError) -> Failure:
        status, said = error.status_code, str(error.error)
        if status == 404:
            detail = f"{self.destination} has no model {self._model.name}: run `ollama pull {self._model.name}`"
            return Failure("missing_model", detail, Remedy.STOP)
        if status in (401, 403):
            return Failure("unauthorized", f"{self.destination} refused the key: check OLLAMA_API_KEY", Remedy.STOP)
        if "context length" in said:
            return too_long()
        if "does not support thinking" in said:
            return Failure("rejected", f"{self._model} cannot think: remove the `thinking` setting", Remedy.STOP)
        if "invalid JSON schema" in said:
            return Failure("rejected", "the server refused the reply's schema: upgrade Ollama", Remedy.STOP)
        refusal = error.__context__  # the SDK drops the headers
        header = refusal.response.headers.get("retry-after") if isinstance(refusal, httpx.HTTPStatusError) else None
        return http_failure(status, retry_after(header))
