#!/bin/bash
# Made outside the repository, whose settings for uv are about its own virtual environment.
cd /
if command -v uv >/dev/null; then
    uv venv --seed --python /opt/swemill/toolchain/bin/python "$VIRTUAL_ENV"
else
    python -m venv "$VIRTUAL_ENV"
fi
