"""Requests to the server, repeated where that is safe. Threads can share a client."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import random
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from typing import Any, cast
from urllib.parse import quote, urlencode, urlsplit

from swemill.types import Grade, Output, Reward, Task

LONGEST_COMMAND = 3600
BUSY = (429, 503)
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Refused(Exception):
    """The server did not do what was asked. This is never a reward of zero."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class Client:
    """A full queue or a restart is waited out for `patience` seconds."""

    def __init__(
        self, url: str = "http://127.0.0.1:8040", token: str | None = None, patience: float = 600
    ) -> None:
        self.url = url.rstrip("/")
        self.patience = patience
        self._has_connected = False
        self._token = (token or os.environ.get("SWEMILL_TOKEN", "")).strip()
        proxies: dict[str, str] | None = {} if urlsplit(url).hostname in LOOPBACK else None
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies))

    def tasks(self, **filters: str | Sequence[str]) -> Iterator[Task]:
        """Filters are such as family=["mutate", "ripple"] and pass_rate="0.2..0.8"."""
        after = ""
        while after is not None:
            page = self.request("GET", f"/v1/tasks?{_query(filters, after=after)}")
            yield from page["tasks"]
            after = page["next"]

    def sample(
        self, count: int = 1, seed: int | None = None, **filters: str | Sequence[str]
    ) -> list[Task]:
        page = self.request("GET", f"/v1/tasks/sample?{_query(filters, limit=count, seed=seed)}")
        return cast("list[Task]", page["tasks"])

    def task(self, instance_id: str) -> Task:
        return cast(Task, self.request("GET", f"/v1/tasks/{quote(instance_id, safe='')}"))

    def grade(self, instance_id: str, patch: str, no_cache: bool = False) -> Grade:
        body = {"instance_id": instance_id, "model_patch": patch, "no_cache": no_cache}
        return cast(Grade, self.request("POST", "/v1/grade", body))

    def episode(self, instance_id: str, model: str | None = None) -> Episode:
        """With a `model`, its submission counts towards the task's pass rate."""
        body = {"instance_id": instance_id, "model": model}
        return Episode(self, self.request("POST", "/v1/episodes", body))

    def request(self, method: str, path: str, body: object = None, repeats: bool = True) -> Any:
        """Without `repeats`, a request that may have been carried out is not sent again."""
        data = None if body is None else json.dumps(body).encode()
        deadline = time.monotonic() + self.patience
        while True:
            request = urllib.request.Request(self.url + path, data, method=method)
            request.add_header("Content-Type", "application/json")
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            try:
                with self._opener.open(
                    request, timeout=self.patience + LONGEST_COMMAND
                ) as response:
                    self._has_connected = True
                    return json.loads(response.read() or "null")
            except urllib.error.HTTPError as error:
                advice, message = error.headers.get("Retry-After", ""), _message(error)
                wait = int(advice) if advice.isdecimal() else 1
                if error.code not in BUSY or time.monotonic() + wait > deadline:
                    raise Refused(error.code, message) from None
            except (OSError, http.client.HTTPException):
                # A server that has never answered is a wrong address, and no restart.
                wait = 1
                if not self._has_connected or not repeats or time.monotonic() + wait > deadline:
                    raise
            time.sleep(wait * random.uniform(1, 1.5))


class Episode:
    """An agent's sandbox. As a context manager, it is closed at the end."""

    def __init__(self, client: Client, about: dict[str, str]) -> None:
        self.id = about["id"]
        self.instance_id = about["instance_id"]
        self.problem_statement = about["problem_statement"]
        self.test_command = about["test_command"]
        self._client, self._path = client, f"/v1/episodes/{self.id}"

    def run(self, command: str, timeout_seconds: int | None = None) -> Output:
        body = {"command": command, "timeout_seconds": timeout_seconds}
        return cast(Output, self._client.request("POST", f"{self._path}/commands", body, False))

    def diff(self) -> str:
        return cast(str, self._client.request("GET", f"{self._path}/diff")["patch"])

    def submit(self) -> Reward:
        """It ends the episode. A repeat gives the same result."""
        return cast(Reward, self._client.request("POST", f"{self._path}/submit"))

    def close(self) -> None:
        self._client.request("DELETE", self._path, repeats=False)

    def __enter__(self) -> Episode:
        return self

    def __exit__(self, *_: object) -> None:
        # One that cannot be closed has ended already, or will expire.
        with contextlib.suppress(Refused, OSError, http.client.HTTPException):
            self.close()


def _query(filters: dict[str, str | Sequence[str]], **more: object) -> str:
    lists = {name: it if isinstance(it, str) else ",".join(it) for name, it in filters.items()}
    return urlencode({name: it for name, it in {**lists, **more}.items() if it is not None})


def _message(error: urllib.error.HTTPError) -> str:
    with error:
        text = error.read().decode(errors="replace")
    try:
        return str(json.loads(text)["error"])
    except (ValueError, KeyError, TypeError):
        return text or error.reason
