#!/bin/bash
# As make's shell, this reports each command that starts a program in the repository as a test.
command=${!#}
command=${command//$'\n'/ }
before='^|[;&|(]|\bdo |\b(ba)?sh |\btimeout \S+ |\bvalgrind( -\S+)* '
program="($before)"'\s*(\w+=\S*\s+)*((/testbed|[.[:alnum:]_-]+)/[^;&|<>)]*)'
[[ $command =~ $program && ! -p /dev/stdout ]] || exec bash "$@"
name=${BASH_REMATCH[5]}
output=$(bash "$@" 2>&1) && outcome=PASS || outcome=FAIL
printf '%s: %s\n%s\n' "$outcome" "$name" "$output"
