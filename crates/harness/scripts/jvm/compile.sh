#!/bin/bash
# Usage: compile.sh FOLDER [PATTERN]
# Compiles the files that differ from the solved tree's, which are the only new ones.
set -eu
warm=/opt/swemill/warm
mkdir -p "$1"
find . \( -name target -o -name build -not -path '*/src/*' \) -prune -o -name '*.java' -path "${2-*}" -newer "$warm/recorded" -printf '"%P"\n' |
    grep -vxFf "$warm/unbuilt" >/tmp/.changed || exit 0
cat - "$warm/compile" /tmp/.changed <<<"-g -parameters -nowarn -encoding UTF-8 -implicit:none -Xmaxerrs 1000 -sourcepath /swemill/none -d $1" |
    /swemill/javac.sh
