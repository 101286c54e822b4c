"""An environment for TRL's GRPOTrainer, and a dataset to go with it."""

from __future__ import annotations

import http.client
import warnings
from collections.abc import Sequence
from typing import Any

from swemill.client import Client, Episode, Refused
from swemill.integrations import _shell

FAULTS = (Refused, OSError, http.client.HTTPException)


def dataset(url: str | None = None, **filters: str | Sequence[str]) -> Any:
    """A `datasets.Dataset` of the server's tasks. Filters are such as split="train"."""
    from datasets import Dataset

    rows = [
        {
            "prompt": [{"role": "user", "content": _shell.prompt(task)}],
            "instance_id": task["instance_id"],
        }
        for task in Client(url).tasks(**filters)
    ]
    return Dataset.from_list(rows)


class Environment:
    """Pass the class as `environment_factory`. TRL offers each other public method as a tool."""

    def __init__(self, url: str | None = None, model: str | None = None) -> None:
        self._client, self._model = Client(url), model
        self._episode: Episode | None = None

    def _give_up(self, fault: Exception | None) -> None:
        """TRL would show an exception to the model and go on, so the episode is dropped."""
        episode, self._episode = self._episode, None
        if fault:
            warnings.warn(f"a rollout gets no reward: {fault}", stacklevel=2)
        if episode:
            episode.__exit__()

    def reset(self, instance_id: str, **_: object) -> None:
        self._give_up(None)
        try:
            self._episode = self._client.episode(instance_id, self._model)
        except FAULTS as fault:
            self._give_up(fault)

    def bash(self, command: str) -> str:
        """Runs a command in the repository, in a shell that lasts.

        Args:
            command: A bash script.

        Returns:
            Its output and its exit status.
        """
        try:
            if self._episode:
                return _shell.run(self._episode, command)
        except FAULTS as fault:
            self._give_up(fault)
        return "The sandbox is not available."

    def get_reward(self) -> float | None:
        """1 or 0. After a fault it is None, which TRL leaves out."""
        try:
            return self._episode.submit(stop_early=True)["reward"] if self._episode else None
        except FAULTS as fault:
            self._give_up(fault)
            return None
