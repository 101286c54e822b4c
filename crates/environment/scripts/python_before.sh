#!/bin/bash
# The versions in the project's lock files, but for packages that they hold at several, and for the project's
# own, whose version there is often an earlier one.
{ cat uv.lock poetry.lock pdm.lock 2>/dev/null || true; } | awk -F '"' '
    /^\[/ { inside = /^\[\[package\]\]/; name = "" }
    inside && /^name = / { name = $2 }
    inside && /^version = / && name != "" { version[name] = $2; count[name]++ }
    inside && /^source = . (editable|virtual|directory) / { count[name] = -1 }
    END { for (name in count) if (count[name] == 1) print name "==" version[name] }
' >/tmp/locked.txt
# Made outside the repository, whose settings for uv are about its own virtual environment.
cd /
if command -v uv >/dev/null; then
    uv venv --seed --python /opt/swemill/toolchain/bin/python "$VIRTUAL_ENV"
else
    python -m venv "$VIRTUAL_ENV"
fi
