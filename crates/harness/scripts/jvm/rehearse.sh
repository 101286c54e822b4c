#!/bin/bash
# Runs the command of a statement's example, with quick stand-ins for its tools. The changed classes
# come before those that Maven has compiled.
edited=/tmp/.classes

# shellcheck disable=SC2329 # The example calls these.
{
    mvn() { /swemill/compile.sh "$edited" '*/src/main/*'; }
    # javac -d FOLDER -cp PATH FILE
    javac() { printf '"%s"\n' "${@:1:3}" "$edited:$4" "${@:5}" | /swemill/javac.sh; }
    # java -ea -cp PATH CLASS
    java() { command java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "${@:1:2}" "$edited:$3" "${@:4}"; }
}

# shellcheck source=/dev/null
source /swemill/example.sh 2>&1
