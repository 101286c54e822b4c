#!/bin/bash
# `go test` calls this in place of each test program. It keeps the program, with a script that
# starts it as `go test -json` would. That script's first argument is the package.
set -eu
folder=$(mktemp -d /opt/swemill/warm/go.XXXXXXXX)
cp "$1" "$folder/"
# shellcheck disable=SC2016
printf 'cd %q\nexec /opt/swemill/warm/test2json -t -p "$1" %s %s "${@:2}"\n' "$PWD" \
    "$(printf '%q ' "$folder/${1##*/}" "${@:2}")" "$(/swemill/go_suite_options.sh "$1" | xargs)" >"$folder/start"
echo "swemill keeps $folder/start"
