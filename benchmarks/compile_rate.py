"""Prints the share of a repository's first candidates that compile.

Each is written into a copy of the folder, where the command runs with no sandbox. Name only a
repository that you trust, or a command that runs none of its code.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swemill", default="target/release/swemill")
    parser.add_argument("--candidates", default="50")
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", help="for bash, such as `go build ./...`")
    options = parser.parse_args()
    listing = [options.swemill, "--json", "candidates", options.folder]
    lines = subprocess.check_output([*listing, "--candidates", options.candidates]).splitlines()
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(options.folder, copy, symlinks=True, dirs_exist_ok=True)

        def compiles() -> bool:
            words = ["bash", "-c", options.command]
            return subprocess.run(words, cwd=copy, capture_output=True, check=False).returncode == 0

        if not compiles():
            sys.exit("the command fails on the repository as it is")
        compiled = 0
        for edit in map(json.loads, lines):
            file = Path(copy, edit["path"])
            text = file.read_bytes()
            start, end = edit["start"], edit["end"]
            file.write_bytes(text[:start] + edit["replacement"].encode() + text[end:])
            if compiles():
                compiled += 1
            else:
                print(f"{edit['path']}:{edit['line']} {edit['strategy']} does not compile")
            file.write_bytes(text)
    print(f"{compiled} of {len(lines)} compile")


main()
