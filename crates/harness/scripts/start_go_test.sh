#!/bin/bash
# `go test` calls this in place of each test program.
# shellcheck disable=SC2046
exec "$1" $(/swemill/go_suite_options.sh "$1") "${@:2}"
