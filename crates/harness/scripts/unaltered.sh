#!/bin/bash
# Prints those of the guarded files that have not changed since the tests started. It uses only the
# base's programs, which the tests cannot have replaced.
PATH=/usr/bin:/bin
# shellcheck disable=SC2016
xargs -0 -r sh -c 'find "$@" -maxdepth 0 ! -cnewer /swemill/started -print0' - </swemill/guarded
