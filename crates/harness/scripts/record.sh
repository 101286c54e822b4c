#!/bin/bash
# cargo calls this in place of each test program. It keeps the folder and the variables that cargo
# would give the program, so that launch.sh can start it, and start it again after a crash.
set -eu
record=/tmp/.swemill/${1##*/}
mkdir -p "$record"
# A test that starts the project's program, as with assert_cmd, would start this script in its place.
grep -azv '^CARGO_TARGET_.*_RUNNER=' "/proc/$$/environ" >"$record/variables"
printf '%s' "$PWD" >"$record/folder"
