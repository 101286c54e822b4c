#!/bin/bash
# The sandbox's first process, which nothing inside can kill. For each line that it reads, it runs
# /swemill/step.sh, ends whatever that left behind, and prints the status.
# As a `guest` in someone else's container, it ends nothing.
exec 2>/dev/null
trap : HUP INT TERM
set -m
echo ready
while read -r _; do
    "$BASH" /swemill/enter.sh "$BASH" -e /swemill/step.sh </dev/null >/swemill/stdout 2>/swemill/stderr
    status=$?
    [ "${1-}" = guest ] || kill -KILL -1
    echo "$status"
done
