#!/bin/bash
# cargo calls this in place of each test program. It keeps the folder and the variables that cargo
# would give the program, so that launch.sh can start it, and start it again after a crash.
set -eu
record=/tmp/.swemill/${1##*/}
mkdir -p "$record"
cat "/proc/$$/environ" >"$record/variables"
printf '%s' "$PWD" >"$record/folder"
