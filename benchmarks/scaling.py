"""Measures how the CPU time and the memory of a run grow with ten times the files and tests.

It writes two Python projects of one shape, and decides as many candidates in each.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from validation import measure

FUNCTIONS = 10
PROJECT = """[project]
name = "tariffs"
version = "1"

[tool.setuptools]
packages = ["tariffs"]
"""
FUNCTION = """

def price_{number}(amount):
    if amount > {number} + 40:
        return amount * 2 - {module}
    return amount + {number}
"""
TEST = """

def test_price_{number}():
    assert zone_{module}.price_{number}(7) == {low}
    assert zone_{module}.price_{number}(93) == {high}
"""


def write_project(folder: Path, modules: int) -> None:
    for name in ["tariffs", "tests"]:
        (folder / name).mkdir(parents=True)
    (folder / "pyproject.toml").write_text(PROJECT)
    (folder / "tariffs/__init__.py").write_text("")
    for module in range(modules):
        source, tests = f'"""Zone {module}."""\n', f"from tariffs import zone_{module}\n"
        for number in range(FUNCTIONS):
            source += FUNCTION.format(module=module, number=number)
            tests += TEST.format(module=module, number=number, low=7 + number, high=186 - module)
        (folder / f"tariffs/zone_{module}.py").write_text(source)
        (folder / f"tests/test_zone_{module}.py").write_text(tests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", type=int, default=50, help="of the smaller project")
    parser.add_argument("--candidates", type=int, default=10)
    parser.add_argument("--swemill", default="swemill")
    args = parser.parse_args()

    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        for modules in [args.modules, 10 * args.modules]:
            folder = Path(scratch, str(modules))
            write_project(folder / "tariffs", modules)
            swemill = [args.swemill, "--workspace", str(folder / "workspace")]
            options = ["--family=mutate", f"--candidates={args.candidates}"]
            setup = measure([*swemill, "setup", str(folder / "tariffs")])
            run = measure([*swemill, "run", str(folder / "tariffs"), *options])
            figures.append((setup.cpu, run.cpu, max(setup.megabytes, run.megabytes)))
    for title, small, large in zip(["setup, CPU seconds", "run, CPU seconds", "MB"], *figures):
        print(f"{title}: {small:.0f} and {large:.0f}, which is {large / small:.1f} times")


if __name__ == "__main__":
    main()
