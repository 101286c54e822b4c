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
# A project that uses the JDK's inner packages opens them in its settings.
grep -rhoP --include=pom.xml --include='*.gradle' --include='*.gradle.kts' '\b(jdk|java)\.[\w.]+/[\w.]+(?==)' . |
    sort -u | sed 's/.*/--add-exports &=ALL-UNNAMED/' >>"$warm/compile"
# The files of each folder of which the build has made no class.
find . -name '*.class' -printf 'class/%f\n' -o -name '*.java' -printf '%p\n' | awk -F/ '
    $1 == "class" { sub(/\.class$/, ".java", $2); built[$2]; next }
    { name[$0] = $NF; folder[$0] = substr($0, 1, length($0) - length($NF)) }
    END {
        for (path in name) if (name[path] in built) is_built[folder[path]]
        for (path in name) if (!(folder[path] in is_built)) print "\"" substr(path, 3) "\""
    }' >"$warm/unbuilt"
touch "$warm/recorded"
ls "$warm"/modules/*/launcher
