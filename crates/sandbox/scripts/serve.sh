#!/bin/bash
# The sandbox's first process, which nothing inside can kill. For each line that it reads, it runs
# /swemill/step.sh, ends whatever that left behind, and prints the status.
exec 2>/dev/null
trap : HUP INT TERM
set -m
echo ready
while read -r _; do
    "$BASH" /swemill/enter.sh "$BASH" -e /swemill/step.sh </dev/null >/swemill/stdout 2>/swemill/stderr
    status=$?
    kill -KILL -1
    echo "$status"
done
