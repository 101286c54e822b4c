"""Plays one episode through OpenEnv's client, against `swemill.integrations.openenv`."""

from __future__ import annotations

import argparse

from openenv.core import GenericEnvClient


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    parser.add_argument("--task", help="by default, any")
    parser.add_argument("commands", nargs="*")
    options = parser.parse_args()
    with GenericEnvClient(base_url=options.url).sync() as environment:
        print(environment.reset(instance_id=options.task).observation["text"])
        for command in options.commands:
            print(environment.step({"command": command}).observation["text"])
        print("reward", environment.step({"submit": True}).reward)


if __name__ == "__main__":
    main()
