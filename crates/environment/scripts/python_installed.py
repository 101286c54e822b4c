"""Writes what a Python environment holds, as JSON, to swemill's report channel."""

from __future__ import annotations

import glob
import json
import os
import pkgutil
import sys


def pins(folders: list[str]) -> list[str]:
    """The packages that came from an index. A folder's name holds the name and the version."""
    found = set()
    for folder in folders:
        for path in glob.glob(os.path.join(folder, "*.dist-info")):
            if not os.path.exists(os.path.join(path, "direct_url.json")):
                name, _, version = os.path.basename(path)[: -len(".dist-info")].partition("-")
                found.add(f"{name}=={version}\n")
    return sorted(found)


def drop_own_description(folders: list[str]) -> None:
    """The project's README and change log would tell an earlier commit's agent what is to come."""
    for folder in folders:
        for mark in glob.glob(os.path.join(folder, "*.dist-info", "direct_url.json")):
            path = os.path.join(os.path.dirname(mark), "METADATA")
            with open(mark, "rb") as origin:
                is_own = b"file:///testbed" in origin.read()
            if is_own and os.path.isfile(path):
                with open(path, "r+b") as metadata:
                    fields = metadata.read().split(b"\n\n")[0]
                    metadata.truncate(len(fields) + 1)


def main() -> None:
    folders = [folder for folder in sys.path if folder.startswith("/opt/swemill/")]
    drop_own_description(folders)
    modules = {module.name for module in pkgutil.iter_modules(folders)}
    # Projects have a package called `test` of their own, and no runner imports Python's.
    modules -= {"test", "tests"}
    with open("/swemill/report", "w", encoding="utf-8") as report:
        json.dump({"lock": "".join(pins(folders)), "modules": sorted(modules)}, report)


main()
