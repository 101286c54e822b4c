"""An environment for OpenEnv. As a program, it serves that on this machine's loopback."""

from __future__ import annotations

import argparse
import functools
from typing import Any

from openenv.core import env_server

from swemill.client import Client, Episode, reward_of
from swemill.integrations import _shell


class Action(env_server.Action):  # type: ignore[misc]
    command: str = ""
    # Ends the episode, after the command if there is one.
    submit: bool = False


class Observation(env_server.Observation):  # type: ignore[misc]
    # The task at first, then each command's output, and at last the verdict.
    text: str
    instance_id: str


class Environment(env_server.Environment[Action, Observation, env_server.State]):  # type: ignore[misc]
    """Only the last observation has a reward. For the verdict `error`, `step` raises."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self, url: str | None = None, split: str | None = None) -> None:
        super().__init__()
        self._client, self._filters = Client(url), {"split": split} if split else {}
        self._episode: Episode | None = None
        self._state = env_server.State()

    def reset(
        self,
        seed: int | None = None,
        episode_id: str | None = None,
        instance_id: str | None = None,
        **_: Any,
    ) -> Observation:
        """With no `instance_id`, it draws a task."""
        self.close()
        client = self._client
        tasks = (
            [client.task(instance_id)] if instance_id else client.sample(1, seed, **self._filters)
        )
        if not tasks:
            raise LookupError("the server has no task of that split")
        self._episode = client.episode(tasks[0]["instance_id"])
        self._state = env_server.State(episode_id=episode_id or self._episode.id)
        return Observation(text=_shell.prompt(tasks[0]), instance_id=self._episode.instance_id)

    def step(self, action: Action, timeout_s: float | None = None, **_: Any) -> Observation:
        episode = self._episode
        if episode is None:
            raise RuntimeError("no episode is open. Call reset")
        self._state.step_count += 1
        observed = functools.partial(Observation, instance_id=episode.instance_id)
        seconds = max(1, round(timeout_s)) if timeout_s else None
        text = _shell.run(episode, action.command, seconds) if action.command else ""
        if not action.submit:
            return observed(text=text)
        result, self._episode = episode.submit(stop_early=True), None
        return observed(text=result["verdict"], reward=reward_of(result), done=True)

    @property
    def state(self) -> env_server.State:
        return self._state

    def close(self) -> None:
        episode, self._episode = self._episode, None
        if episode:
            episode.__exit__()


def app(url: str | None = None, split: str | None = None, sessions: int = 64) -> Any:
    make = functools.partial(Environment, url, split)
    return env_server.create_app(make, Action, Observation, "swemill", sessions)


def main() -> None:
    import uvicorn

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="of `swemill serve`")
    parser.add_argument("--split", help="the one that tasks are drawn from")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    uvicorn.run(app(options.url, options.split), host="127.0.0.1", port=options.port)


if __name__ == "__main__":
    main()
