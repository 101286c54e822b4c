#!/bin/bash
# Runs javac on the arguments in its input. In a worker, javac stays started.
set -eu
warm=/opt/swemill/warm
options=(-XX:+IgnoreUnrecognizedVMOptions -XX:SharedArchiveFile="$warm/javac.jsa" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xss16m)
unset LD_PRELOAD TZ
cat >/tmp/.arguments
[ -e /swemill/ask.sh ] || exec javac "${options[@]/#/-J}" @/tmp/.arguments
exec /swemill/ask.sh java "${options[@]/*Archive*/-Xmx1500m}" -cp "$warm/launcher" swemill.Compiler @/tmp/.arguments
