"""Requests to the server, repeated where that is safe. Threads can share a client."""

from __future__ import annotations

import contextlib
import http.client
import io
import json
import os
import random
import re
import tarfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote, urlencode, urlsplit

from swemill.types import Grade, Output, Reward, Submitted, Task, Trajectory

LONGEST_COMMAND = 3600
URL = "http://127.0.0.1:8040"
JSON, ARCHIVE = "application/json", "application/x-tar"
BUSY = (429, 503)
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Refused(Exception):
    """The server did not do what was asked. This is never a reward of zero."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class NoReward(Exception):
    """An attempt could not be graded. Leave it out of training: it is no zero."""


def reward_of(result: Reward) -> int:
    """1 or 0. It raises `NoReward` for the verdict `error`."""
    if result["reward"] is None:
        raise NoReward(f"{result['instance_id']} has the verdict `{result['verdict']}`")
    return result["reward"]


class Client:
    """A full queue or a restart is waited out for `patience` seconds.

    The address and the token default to the variables SWEMILL_URL and SWEMILL_TOKEN.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, patience: float = 600
    ) -> None:
        url = url or os.environ.get("SWEMILL_URL") or URL
        self.url = re.sub(r"(/v1)?/*$", "", url, count=1)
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

    def grade(
        self, instance_id: str, patch: str, no_cache: bool = False, stop_early: bool = False
    ) -> Grade:
        """With `stop_early`, a wrong patch costs less, and has no `partial`."""
        options = {"no_cache": no_cache, "stop_early": stop_early}
        body = {"instance_id": instance_id, "model_patch": patch, **options}
        return cast(Grade, self.request("POST", "/v1/grade", body))

    def episode(self, instance_id: str, model: str | None = None) -> Episode:
        """With a `model`, its submission counts towards the task's pass rate."""
        body = {"instance_id": instance_id, "model": model}
        return Episode(self, self.request("POST", "/v1/episodes", body))

    def request(self, method: str, path: str, body: object = None, repeats: bool = True) -> Any:
        """Without `repeats`, a request that may have been carried out is not sent again."""
        data = None if body is None else json.dumps(body).encode()
        return json.loads(self.send(method, path, data, JSON, repeats)[1] or "null")

    def send(
        self, method: str, path: str, data: bytes | None, kind: str, repeats: bool = True
    ) -> tuple[str, bytes]:
        """The same for raw bytes. It returns the answer's type and body."""
        deadline = time.monotonic() + self.patience
        while True:
            request = urllib.request.Request(self.url + path, data, method=method)
            request.add_header("Content-Type", kind)
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            try:
                with self._opener.open(
                    request, timeout=self.patience + LONGEST_COMMAND
                ) as response:
                    self._has_connected = True
                    return response.headers.get_content_type(), response.read()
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
        self.about = about
        self._client, self._path = client, f"/v1/episodes/{self.id}"

    def run(
        self,
        command: str,
        timeout_seconds: int | None = None,
        *,
        session: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
    ) -> Output:
        """A named `session` is one shell, which keeps its folder and variables."""
        body = {"command": command, "timeout_seconds": timeout_seconds, "session": session}
        more = {"cwd": cwd, "env": dict(env or {}), "stdin": stdin}
        path = f"{self._path}/commands"
        return cast(Output, self._client.request("POST", path, {**body, **more}, False))

    def _files(self, path: str) -> str:
        return f"{self._path}/files?{urlencode({'path': path})}"

    def write(self, path: str, content: bytes | str) -> None:
        data = content.encode() if isinstance(content, str) else content
        self._client.send("PUT", self._files(path), data, "application/octet-stream")

    def read(self, path: str) -> bytes:
        """A folder comes as a tar archive."""
        return self._client.send("GET", self._files(path), None, JSON)[1]

    def upload(self, source: str | Path, path: str) -> None:
        """Copies a file or a folder of this machine to `path`, with its permissions."""
        folder, name = (path, ".") if Path(source).is_dir() else os.path.split(path)
        name, content = name or Path(source).name, io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as archive:
            archive.add(os.path.realpath(source), name)
        self._client.send("PUT", self._files(folder or "."), content.getvalue(), ARCHIVE)

    def download(self, path: str, target: str | Path) -> None:
        """Copies a file or a folder to `target`. An agent's links are left out."""
        kind, content = self._client.send("GET", self._files(path), None, JSON)
        if kind != ARCHIVE:
            _write(Path(target), content)
            return
        Path(target).mkdir(parents=True, exist_ok=True)
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in archive:
                name = Path(member.name)
                if name.is_absolute() or ".." in name.parts or member.issparse():
                    raise ValueError(f"{member.name!r} cannot be a part of {path}")
                file = archive.extractfile(member) if member.isfile() else None
                if file:
                    _write(target / name, file.read())
                elif member.isdir():
                    (target / name).mkdir(parents=True, exist_ok=True)

    def fork(self) -> Episode:
        """A new episode with a copy of the files, and none of the processes."""
        about = self._client.request("POST", f"{self._path}/fork", repeats=False)
        return Episode(self._client, about)

    def trajectory(self) -> Trajectory:
        return cast(Trajectory, self._client.request("GET", f"{self._path}/trajectory"))

    def diff(self) -> str:
        return cast(str, self._client.request("GET", f"{self._path}/diff")["patch"])

    def submit(self, stop_early: bool = False) -> Submitted:
        """It ends the episode. A repeat gives the same result."""
        path = f"{self._path}/submit{'?stop_early=true' if stop_early else ''}"
        return cast(Submitted, self._client.request("POST", path))

    def close(self) -> None:
        self._client.request("DELETE", self._path, repeats=False)

    def __enter__(self) -> Episode:
        return self

    def __exit__(self, *_: object) -> None:
        # One that cannot be closed has ended already, or will expire.
        with contextlib.suppress(Refused, OSError, http.client.HTTPException):
            self.close()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _query(filters: dict[str, str | Sequence[str]], **more: object) -> str:
    if "limit" in filters:
        raise TypeError("`limit` is no filter. `sample` takes a `count`, and `tasks` gives all")
    lists = {
        name: it if isinstance(it, (str, int, float)) else ",".join(it)
        for name, it in filters.items()
    }
    return urlencode({name: it for name, it in {**lists, **more}.items() if it is not None})


def _message(error: urllib.error.HTTPError) -> str:
    with error:
        text = error.read().decode(errors="replace")
    try:
        return str(json.loads(text)["error"])
    except (ValueError, KeyError, TypeError):
        return text or error.reason
