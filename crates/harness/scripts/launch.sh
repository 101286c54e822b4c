#!/bin/bash
# Usage: launch.sh PROGRAM [NAME=VALUE...] PROGRAM [ARGUMENT...]
set -eu
record=/tmp/.swemill/${1##*/}
shift
mapfile -d '' variables <"$record/variables"
cd "$(<"$record/folder")"
exec env -i "${variables[@]}" "$@"
