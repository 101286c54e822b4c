"""A task set for verifiers. The model's one tool is a shell in its task's episode."""

from __future__ import annotations

import asyncio
import http.client
from collections.abc import Iterator

import verifiers.v1 as vf
from verifiers.v1.harnesses.null import NullHarness

from swemill.client import Client, Episode, NoReward, Refused, reward_of
from swemill.integrations import _shell

# verifiers takes a harness from here, and its own default would run commands outside the episode.
__all__ = ["Harness", "Taskset"]


class Harness(NullHarness):  # type: ignore[misc]
    """It only passes the model's calls on."""


class State(vf.State):  # type: ignore[misc]
    url: str = ""
    about: dict[str, str | int] = {}
    # A fault of a command. The model is only told of it, so the reward has to raise it.
    fault: str = ""

    def episode(self) -> Episode:
        return Episode(Client(self.url), {name: str(it) for name, it in self.about.items()})


class Shell(vf.Toolset[vf.SharedToolsetConfig, State]):  # type: ignore[misc]
    TOOL_PREFIX = None

    @vf.tool  # type: ignore[untyped-decorator]
    async def bash(self, command: str) -> str:
        """Runs a command in the repository, in a shell that lasts."""
        try:
            return await asyncio.to_thread(_shell.run, self.state.episode(), command)
        except (Refused, OSError, http.client.HTTPException) as fault:
            self.state.fault = str(fault)
            return "The sandbox is not available."


class Data(vf.TaskData):  # type: ignore[misc]
    url: str


class Task(vf.Task[Data, State]):  # type: ignore[misc]
    @property
    def key(self) -> str:
        return str(self.data.id)

    async def setup(self, trace: vf.Trace, runtime: vf.Runtime) -> None:
        episode = await asyncio.to_thread(Client(self.data.url).episode, self.data.id)
        trace.state.url, trace.state.about = self.data.url, episode.about

    @vf.reward  # type: ignore[untyped-decorator]
    async def resolved(self, trace: vf.Trace) -> float:
        with trace.state.episode() as episode:
            if trace.state.fault:
                raise NoReward(trace.state.fault)
            return float(reward_of(await asyncio.to_thread(episode.submit, True)))


class Config(vf.TasksetConfig):  # type: ignore[misc]
    url: str | None = None
    split: str | None = None
    # Any other filter of the server's, such as {"family": "mutate"}.
    filters: dict[str, str] = {}
    tools: vf.SharedToolsetConfig = vf.SharedToolsetConfig()


class Taskset(vf.Taskset[Task, Config]):  # type: ignore[misc]
    @classmethod
    def toolsets(cls, config: Config) -> list[vf.Toolset]:
        return [Shell(config.tools)]

    def load(self) -> Iterator[Task]:
        client, split = Client(self.config.url), self.config.split
        for task in client.tasks(**self.config.filters, **({"split": split} if split else {})):
            name, prompt = task["instance_id"], _shell.prompt(task)
            yield Task(Data(id=name, name=name, prompt=prompt, url=client.url), self.config.task)


if __name__ == "__main__":
    Shell.run()
