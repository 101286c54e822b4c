#!/bin/bash
# Usage: launch.sh FOLDER CLASS...
# Runs classes of tests in their modules, with the classes in FOLDER before all others.
set -eu
first=$1
shift
for module in /opt/swemill/warm/modules/*; do
    [ -e "$module/launcher" ] || continue
    cd "$(<"$module/folder")"
    classes=()
    while IFS= read -r compiled; do
        for class in "$@"; do
            [ ! -e "$compiled/${class//.//}.class" ] || classes+=("$class")
        done
    done <"$module/classes"
    ((${#classes[@]})) || continue
    mapfile -t options <"$module/options"
    java -ea -XX:TieredStopAtLevel=1 -XX:+UseSerialGC "${options[@]}" -Dbasedir="$PWD" \
        -cp "$first:$(<"$module/classpath"):$module" "$(<"$module/launcher")" "${classes[@]}" || true
done
