"""The client for asyncio. Each request waits on a thread of its own, so none holds up another."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from swemill.client import Client, Episode
from swemill.types import Grade, Output, Submitted, Task, Trajectory

T = TypeVar("T")

# Threads are started as they are needed. asyncio's own few would make commands wait for each other.
_THREADS = ThreadPoolExecutor(4096, "swemill")


async def _wait(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, work)


class AsyncClient:
    """It has the methods of `Client`."""

    def __init__(
        self, url: str | None = None, token: str | None = None, patience: float = 600
    ) -> None:
        self.blocking = Client(url, token, patience)

    async def tasks(self, **filters: str | Sequence[str]) -> list[Task]:
        return await _wait(lambda: list(self.blocking.tasks(**filters)))

    async def sample(
        self, count: int = 1, seed: int | None = None, **filters: str | Sequence[str]
    ) -> list[Task]:
        return await _wait(lambda: self.blocking.sample(count, seed, **filters))

    async def task(self, instance_id: str) -> Task:
        return await _wait(lambda: self.blocking.task(instance_id))

    async def grade(
        self, instance_id: str, patch: str, no_cache: bool = False, stop_early: bool = False
    ) -> Grade:
        return await _wait(lambda: self.blocking.grade(instance_id, patch, no_cache, stop_early))

    async def episode(self, instance_id: str, model: str | None = None) -> AsyncEpisode:
        return AsyncEpisode(await _wait(lambda: self.blocking.episode(instance_id, model)))


class AsyncEpisode:
    """It has the methods of `Episode`. A command that is cancelled goes on until `close`."""

    def __init__(self, blocking: Episode) -> None:
        self.blocking = blocking
        self.id = blocking.id
        self.instance_id = blocking.instance_id
        self.problem_statement = blocking.problem_statement
        self.test_command = blocking.test_command

    async def run(
        self,
        command: str,
        timeout_seconds: int | None = None,
        *,
        session: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
    ) -> Output:
        run = functools.partial(self.blocking.run, session=session, cwd=cwd, env=env, stdin=stdin)
        return await _wait(lambda: run(command, timeout_seconds))

    async def write(self, path: str, content: bytes | str) -> None:
        await _wait(lambda: self.blocking.write(path, content))

    async def read(self, path: str) -> bytes:
        return await _wait(lambda: self.blocking.read(path))

    async def upload(self, source: str | Path, path: str) -> None:
        await _wait(lambda: self.blocking.upload(source, path))

    async def download(self, path: str, target: str | Path) -> None:
        await _wait(lambda: self.blocking.download(path, target))

    async def fork(self) -> AsyncEpisode:
        return AsyncEpisode(await _wait(self.blocking.fork))

    async def trajectory(self) -> Trajectory:
        return await _wait(self.blocking.trajectory)

    async def diff(self) -> str:
        return await _wait(self.blocking.diff)

    async def submit(self, stop_early: bool = False) -> Submitted:
        return await _wait(lambda: self.blocking.submit(stop_early))

    async def close(self) -> None:
        await _wait(self.blocking.close)

    async def __aenter__(self) -> AsyncEpisode:
        return self

    async def __aexit__(self, *_: object) -> None:
        await _wait(self.blocking.__exit__)
