"""An environment for mini-swe-agent. As a program, it prints the path of its settings for `-c`."""

from __future__ import annotations

import os
import platform
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from swemill.client import Client, Episode, Refused, reward_of
from swemill.integrations._shell import GONE
from swemill.types import Submitted

START = "swemill-start "
DONE = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


class Config(BaseModel):  # type: ignore[misc]
    url: str | None = None
    # For `mini`, which has no dataset. It defaults to the variable SWEMILL_TASK.
    instance_id: str | None = None
    # With a name, the attempt counts towards the task's pass rate.
    model: str | None = None
    cwd: str = "/testbed"
    env: dict[str, str] = {}
    timeout: int = 120


class Environment:
    """The agent's submission is the episode's diff, and its grade is in the trajectory."""

    def __init__(self, **settings: Any) -> None:
        self.episode: Episode | None = None
        self.result: Submitted | None = None
        self.config = Config(**settings)
        # The settings for SWE-bench name a file of its images, in place of ours.
        self.config.env.pop("BASH_ENV", None)

    def _start(self, instance_id: str | None) -> Episode:
        self.config.instance_id = instance_id or os.environ.get("SWEMILL_TASK")
        if not self.config.instance_id:
            raise ValueError("name the task with SWEMILL_TASK, or with environment.instance_id")
        self.episode = Client(self.config.url).episode(self.config.instance_id, self.config.model)
        return self.episode

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None
    ) -> dict[str, Any]:
        command = action.get("command", "")
        if self.episode is None and command.startswith(START):
            self._start(command[len(START) :].strip())
            return {"output": "", "returncode": 0, "exception_info": ""}
        episode = self.episode or self._start(self.config.instance_id)
        seconds, folder = timeout or self.config.timeout, cwd or self.config.cwd or None
        try:
            ran = episode.run(command, seconds, cwd=folder, env=self.config.env)
        except Refused as refusal:
            if refusal.status == GONE:
                self._submit(episode)
            raise
        if ran["exit_code"] == 0 and ran["output"].lstrip().partition("\n")[0].strip() == DONE:
            self._submit(episode)
        limit = ran["stopped"]
        return {
            "output": ran["output"],
            "returncode": -1 if limit else ran["exit_code"],
            "exception_info": f"It was stopped at the limit on {limit}." if limit else "",
        }

    def _submit(self, episode: Episode) -> None:
        # Importing the package prints a banner, which must not come before the path.
        from minisweagent.exceptions import Submitted as Ended

        try:
            patch = episode.diff()
        except Refused as refusal:
            if refusal.status not in (409, GONE):
                raise
            patch = ""
        self.result = episode.submit()
        reward_of(self.result)
        extra = {"exit_status": "Submitted", "submission": patch}
        raise Ended({"role": "exit", "content": patch, "extra": extra})

    def get_template_vars(self, **more: Any) -> dict[str, Any]:
        return {**self.config.model_dump(), **platform.uname()._asdict(), "system": "Linux", **more}

    def serialize(self) -> dict[str, Any]:
        kind = f"{__name__}.{type(self).__name__}"
        config = {"environment": self.config.model_dump(mode="json"), "environment_type": kind}
        info = {"config": config, "swemill": self.result}
        return {"info": info, "instance_id": self.config.instance_id}

    def cleanup(self) -> None:
        episode, self.episode = self.episode, None
        if episode:
            episode.__exit__()

    def __del__(self) -> None:
        self.cleanup()


if __name__ == "__main__":
    print(Path(__file__).with_suffix(".yaml"))
