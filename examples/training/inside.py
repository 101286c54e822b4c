"""Runs an agent's own program inside an episode of each task, and prints the rewards.

Start `swemill serve` with `--agent-folder` and `--model`. The command gets the statement as $TASK.
"""

from __future__ import annotations

import argparse
import asyncio

from swemill import AsyncClient, Task


async def attempt(client: AsyncClient, task: Task, command: str, turns: asyncio.Semaphore) -> None:
    async with turns, await client.episode(task["instance_id"]) as episode:
        await episode.run(command, 1800, env={"TASK": task["problem_statement"]})
        result, trajectory = await episode.submit(), await episode.trajectory()
    print(task["instance_id"], result["verdict"], f"after {len(trajectory['turns'])} turns")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8040")
    parser.add_argument("--tasks", type=int, default=10)
    parser.add_argument("command")
    options = parser.parse_args()
    client, turns = AsyncClient(options.url), asyncio.Semaphore(8)
    tasks = await client.sample(options.tasks, seed=0)
    await asyncio.gather(*(attempt(client, it, options.command, turns) for it in tasks))


if __name__ == "__main__":
    asyncio.run(main())
