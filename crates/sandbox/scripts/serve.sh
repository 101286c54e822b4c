#!/bin/bash
# The sandbox's first process, which nothing inside can kill. For each line that it reads, it runs
# /swemill/step.sh, ends whatever that left behind, and prints the status.
# With the argument `spare` it ends nothing: in someone else's container, or where a runner stays started.
exec 2>/dev/null
trap : HUP INT TERM
set -m
echo ready
while read -r _; do
    "$BASH" /swemill/enter.sh "$BASH" -e /swemill/step.sh </dev/null >/swemill/stdout 2>/swemill/stderr
    status=$?
    [ "${1-}" = spare ] || kill -KILL -1
    echo "$status"
done
