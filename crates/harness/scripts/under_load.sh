#!/bin/bash
# Runs /swemill/slowed.sh as a busy machine would: it gets a fifth of the time, in uneven turns.
# Pausing it costs other runs nothing, and has the same effect on any number of cores.
set -m
"$BASH" -e /swemill/slowed.sh &
job=$!
set +m
while kill -CONT -- "-$job"; do
    turn=$((5 + RANDOM % 20))
    printf -v running '0.%03d' "$turn"
    printf -v paused '0.%03d' "$((4 * turn))"
    sleep "$running"
    kill -STOP -- "-$job"
    sleep "$paused"
done >/dev/null 2>&1 &
wait "$job"
