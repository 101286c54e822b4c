#!/bin/bash
# Runs a command in the repository, with the sandbox's variables and limits.
# shellcheck source=/dev/null
source /swemill/settings.sh
umask 022
cd /testbed || exit
exec "$@"
