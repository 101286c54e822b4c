#!/bin/bash
# Usage: stop_go.sh FILE...
# Makes the compiler stop once it has checked the types of some files of tests, which spares most
# of a build. It stops at an unused import, since an error of another kind would hide the others.
for file in "$@"; do
    [ -e "$file" ] || continue
    stop=$(dirname "./$file")/swemill_stop_test.go
    # The tests outside a package are compiled after those inside it.
    grep -qs '^package .*_test$' "$stop" ||
        printf '%s\nimport "errors"\n' "$(grep -m1 -oE '^package +[[:alnum:]_]+' "./$file")" >"$stop"
done
