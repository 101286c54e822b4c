#!/bin/bash
# Runs an agent's command, which yields to the grader's runs, and reports its status.
status=0
nice -n 10 "$BASH" /swemill/action.sh </dev/null 2>&1 || status=$?
echo "$status" >/swemill/report
exit "$status"
