#!/bin/bash
# Usage: compile.sh FOLDER
# Compiles the files that differ from the solved tree's, which are the only new ones.
set -eu
warm=/opt/swemill/warm
mkdir -p "$1"
find . -name target -prune -o -name '*.java' -newer "$warm/recorded" -printf '"%P"\n' >/tmp/.changed
[ -s /tmp/.changed ] || exit 0
exec env -u LD_PRELOAD javac -J-XX:SharedArchiveFile="$warm/javac.jsa" -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -J-Xss16m \
    -g -parameters -nowarn -encoding UTF-8 -implicit:none -Xmaxerrs 1000 -sourcepath /swemill/none -d "$1" @"$warm/compile" @/tmp/.changed
