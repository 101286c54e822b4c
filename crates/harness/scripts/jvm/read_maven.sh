#!/bin/bash
# Reads the debug output of Maven. For each module whose tests it runs, this keeps the folder, the
# class path, the compiled tests and the options of the JVM.
set -eu
warm=/opt/swemill/warm
count=0 entries=() folder=

# Early versions give each entry a line of its own, and print the command with no mark of its level.
surefire_lines() {
    awk '/^\[DEBUG\] (test|provider)(\(\))?( classpath)? (class|module)path:/ { is_list = 1; print; next }
        is_list && /^\[DEBUG\] +\// { print; next }
        { is_list = 0 }
        /^(\[DEBUG\] )?Forking command line|^\[DEBUG\] +\(.\) workingDirectory = /' /tmp/maven.log
}

while IFS= read -r line; do
    if [[ $line == *') workingDirectory = '* ]]; then
        folder=${line#* = }
    elif [[ $line != *'Forking command line'* ]]; then
        mapfile -t -O "${#entries[@]}" entries < <(grep -oP '(?<= )/\S+' <<<"$line")
    elif ((${#entries[@]})); then
        module=$warm/modules/$((count += 1))
        mkdir -p "$module"
        (IFS=: && echo "${entries[*]}" >"$module/entries")
        # Early versions start the JVM through a shell, which goes to the folder.
        { grep -oP "cd ['\"]?\K/[^'\" ]*" <<<"$line" || echo "$folder"; } | head -1 >"$module/folder"
        line=${line#*command line: }
        echo "$(<"$module/folder")/target/test-classes" >"$module/classes"
        # What follows these is Surefire's own.
        xargs printf '%s\n' <<<"${line#*&& }" | sed -nE '1d; /^(-jar$|@|org\.apache\.maven)/q; p' >"$module/options"
        entries=()
    fi
done < <(surefire_lines)
