#!/bin/bash
# Reads the debug output of Maven. For each module whose tests it runs, this keeps the folder, the
# class path and the options of the JVM, and compiles the launcher that fits its framework.
set -eu
warm=/opt/swemill/warm
count=0 entries=()

# Early versions give each entry a line of its own, and print the command with no mark of its level.
surefire_lines() {
    awk '/^\[DEBUG\] (test|provider)(\(\))?( classpath)? (class|module)path:/ { is_list = 1; print; next }
        is_list && /^\[DEBUG\] +\// { print; next }
        { is_list = 0 }
        /^(\[DEBUG\] )?Forking command line/' /tmp/maven.log
}

mkdir -p "$warm/launcher"
# Java 8 and 11 cannot archive classes in this way.
javac -J-XX:+IgnoreUnrecognizedVMOptions -J-XX:ArchiveClassesAtExit="$warm/javac.jsa" -d "$warm/launcher" /swemill/{Compiler,Probe,Report}.java
while IFS= read -r line; do
    if [[ $line != *'Forking command line'* ]]; then
        mapfile -t -O "${#entries[@]}" entries < <(grep -oP '(?<= )/\S+' <<<"$line")
    elif ((${#entries[@]})); then
        module=$warm/modules/$((count += 1))
        mkdir -p "$module"
        (IFS=: && echo "$warm/launcher:${entries[*]}" >"$module/classpath")
        grep -oP "cd ['\"]?\K/[^'\" ]*" <<<"$line" | head -1 >"$module/folder"
        # What follows these is Surefire's own.
        xargs printf '%s\n' <<<"${line#*&& }" | sed -nE '1d; /^(-jar$|@|org\.apache\.maven)/q; p' >"$module/options"
        launcher=JUnit4
        [[ ${entries[*]} != *junit-platform-launcher* ]] || launcher=Platform
        javac -proc:none -cp "$(<"$module/classpath")" -d "$module" "/swemill/$launcher.java" &&
            echo "swemill.$launcher" >"$module/launcher" || true
        entries=()
    fi
done < <(surefire_lines)
cat "$warm"/modules/*/classpath | tr : '\n' | awk '!seen[$0]++' | paste -sd: | sed 's/.*/-cp "&"/' >"$warm/compile"
javac -proc:full -version >/dev/null 2>&1 && echo -proc:full >>"$warm/compile"
touch "$warm/recorded"
ls "$warm"/modules/*/launcher
