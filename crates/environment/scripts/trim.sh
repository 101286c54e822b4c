#!/bin/bash
# Usage: trim.sh PREFIX
# Prints a new toolchain's lock, and removes what no test needs or what differs between installs.
set -eu
cd "$1"
for record in conda-meta/*.json; do
    basename "$record" .json | sed -E 's/^(.*)-([^-]*)-([^-]*)$/\1=\2=\3/'
done
rm -rf conda-meta share/doc share/man share/info man
if [ -x bin/python ]; then
    find . -name __pycache__ -prune -exec rm -rf {} +
    # Bytecode that is tied to a file's time would lapse when the layer is copied.
    PYTHONHASHSEED=0 bin/python -B -m compileall -qq -x '/(tests?|idlelib)/' --invalidation-mode checked-hash \
        "$1"/lib/python3.*/ >&2 || true
fi
