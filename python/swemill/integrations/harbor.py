"""Harbor's environment and verifier, for the folders of `export --format harbor --served`."""

from __future__ import annotations

import json
import math
import shlex
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier

from swemill.async_client import AsyncClient, AsyncEpisode
from swemill.client import LONGEST_COMMAND, Refused, reward_of
from swemill.integrations._shell import GONE

FOLDERS = ["/logs/agent", "/logs/verifier", "/logs/artifacts"]
# The statuses that `timeout` and a kill give.
TIMED_OUT, KILLED = 124, 137


class Environment(BaseEnvironment):  # type: ignore[misc]
    """`--environment-kwarg` takes `url`, and a `model` under whose name attempts are counted."""

    def __init__(
        self, *words: Any, url: str | None = None, model: str | None = None, **settings: Any
    ) -> None:
        self._client, self._model = AsyncClient(url), model
        self._episode: AsyncEpisode | None = None
        super().__init__(*words, **settings)

    @staticmethod
    def type() -> str:
        return "swemill"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(disable_internet=True)

    @property
    def episode(self) -> AsyncEpisode:
        if self._episode is None:
            raise RuntimeError("the environment has not been started")
        return self._episode

    def _validate_definition(self) -> None:
        if not (self.environment_dir / "instance_id").exists():
            raise FileNotFoundError(
                "write the tasks with `swemill export --format harbor --served`"
            )

    async def start(self, force_build: bool) -> None:
        instance_id = (self.environment_dir / "instance_id").read_text().strip()
        self._episode = await self._client.episode(instance_id, self._model)
        await self.episode.run(shlex.join(["mkdir", "-p", *FOLDERS, *self._mount_targets()]))

    async def stop(self, delete: bool) -> None:
        if self._episode:
            await self._episode.__aexit__()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: float | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """An episode has one user, and one stream for both kinds of output."""
        seconds = min(math.ceil(timeout_sec or LONGEST_COMMAND), LONGEST_COMMAND)
        try:
            ran = await self.episode.run(command, seconds, cwd=cwd, env=self._merge_env(env))
        except Refused as refusal:
            if refusal.status != GONE:
                raise
            return ExecResult(stdout="", stderr=str(refusal), return_code=KILLED)
        status, limit = ran["exit_code"], ran["stopped"]
        if status is None:
            status = TIMED_OUT if limit == "time" else KILLED
        errors = f"stopped at the limit on {limit}" if limit else ""
        return ExecResult(stdout=ran["output"], stderr=errors, return_code=status)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        await self.episode.upload(source_path, target_path)

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        await self.episode.upload(source_dir, target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.episode.download(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self.episode.download(source_dir, target_dir)


class Verifier(BaseVerifier):  # type: ignore[misc]
    """It submits the episode. For the verdict `error` it raises, and the trial has no reward."""

    async def verify(self) -> VerifierResult:
        if not isinstance(self.environment, Environment):
            raise TypeError("pass --env swemill.integrations.harbor:Environment too")
        result = await self.environment.episode.submit()
        self.trial_paths.verifier_dir.mkdir(parents=True, exist_ok=True)
        (self.trial_paths.verifier_dir / "swemill.json").write_text(json.dumps(result))
        return VerifierResult(rewards={"reward": reward_of(result)})
