#!/bin/bash
# Usage: launch.sh PROGRAM [NAME=VALUE...] PROGRAM [ARGUMENT...]
set -eu
record=/tmp/.swemill/${1##*/}
# A program that an earlier sandbox compiled came with its record.
[ -e "$record" ] || record=/opt/swemill/warm/records/${1##*/}
shift
mapfile -d '' variables <"$record/variables"
cd "$(<"$record/folder")"
exec env -i "${variables[@]}" "$@"
