#!/bin/bash
# The sandbox is cut off from the user's terminal, so that it cannot type into it. `script` gives
# the shell a terminal of its own, and with that job control.
if [ -t 0 ] && command -v script >/dev/null; then
    SHELL=$BASH exec script --quiet --return /dev/null
fi
exec "$BASH"
