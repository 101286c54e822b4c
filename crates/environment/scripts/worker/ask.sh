#!/bin/bash
# Usage: ask.sh COMMAND [ARGUMENT...]
# Has a command do its work once, and starts it first unless it is waiting. For each line in
# $SWEMILL_WORKER/requests it answers with a status in $SWEMILL_WORKER/answers. To end is an answer
# too, so any command will do. One that ends with 97 is started anew for the same request.
folder=/tmp/.workers/$(cksum <<<"${TZ-} $*" | cut -d ' ' -f 1)
for _ in first second; do
    if [ -e "$folder/pid" ] && kill -0 "$(<"$folder/pid")" 2>/dev/null; then
        exec 8<>"$folder/requests" 9<>"$folder/answers"
    else
        rm -rf "$folder" && mkdir -p "$folder" && mkfifo "$folder"/{requests,answers} || exit
        exec 8<>"$folder/requests" 9<>"$folder/answers"
        set -m
        {
            echo "$BASHPID" >"$folder/pid"
            SWEMILL_WORKER=$folder "$BASH" -ec "$1"' "$@"' worker "${@:2}" 8>&- 9>&-
            status=$?
            rm "$folder/pid"
            echo "$status" >&9
        } &
        set +m
    fi
    echo >&8
    read -r status <&9
    [ "$status" = 97 ] || break
done
exit "$status"
