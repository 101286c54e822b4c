"""What a model with one tool, a shell, is told."""

from __future__ import annotations

from swemill.client import Episode, Refused
from swemill.types import Output, Task

SESSION = "agent"
# The sandbox has ended. Only the verdict tells whether the agent has wrecked it.
GONE = 410
# In characters. A longer output loses its middle.
SHOWN = 10_000


def prompt(task: Task) -> str:
    return (
        f"{task['problem_statement'].strip()}\n\n"
        "Change the repository at /testbed so that this is dealt with, using the `bash` tool. "
        f"There is no network. This runs the tests that you can see: `{task['test_command']}`"
    )


def told(output: Output) -> str:
    text = output["output"].rstrip()
    if len(text) > SHOWN:
        text = f"{text[: SHOWN // 2]}\n[...]\n{text[-SHOWN // 2 :]}"
    limit, status = output["stopped"], output["exit_code"]
    ending = f"Stopped at the limit on {limit}" if limit else f"Exit status {status}"
    return f"{text}\n{ending}".lstrip("\n")


def run(episode: Episode, command: str, seconds: int | None = None) -> str:
    """What the model has brought about itself is told to it. Any other fault is raised."""
    try:
        return told(episode.run(command, seconds, session=SESSION))
    except Refused as refusal:
        if refusal.status not in (400, 413, GONE):
            raise
        return f"Nothing was run: {refusal.args[1]}"
