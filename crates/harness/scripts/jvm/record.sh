#!/bin/bash
# Compiles the launcher that fits each module's framework, and keeps the class path for javac.
set -eu
warm=/opt/swemill/warm

mkdir -p "$warm/launcher"
# Java 8 and 11 cannot archive classes in this way.
javac -J-XX:+IgnoreUnrecognizedVMOptions -J-XX:ArchiveClassesAtExit="$warm/javac.jsa" -d "$warm/launcher" /swemill/{Compiler,Probe,Report}.java
for module in "$warm"/modules/*; do
    echo "$warm/launcher:$(<"$module/entries")" >"$module/classpath"
    launcher=JUnit4
    ! grep -q junit-platform-launcher "$module/entries" || launcher=Platform
    javac -proc:none -cp "$(<"$module/classpath")" -d "$module" "/swemill/$launcher.java" &&
        echo "swemill.$launcher" >"$module/launcher" || true
done
touch "$warm/compiled_with"
cat "$warm"/modules/*/classpath "$warm/compiled_with" | tr : '\n' | awk '!seen[$0]++' | paste -sd: | sed 's/.*/-cp "&"/' >"$warm/compile"
javac -proc:full -version >/dev/null 2>&1 && echo -proc:full >>"$warm/compile"
touch "$warm/recorded"
ls "$warm"/modules/*/launcher
