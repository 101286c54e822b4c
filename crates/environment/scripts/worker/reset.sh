# shellcheck shell=bash
# Ends what the last run has left, but for the commands that wait for `ask.sh`, and empties /tmp.
# It prints the ids of those commands.
shopt -s nullglob dotglob
waiting=" "
for file in /tmp/.workers/*/pid; do waiting+="$(<"$file") "; done
for process in /proc/[0-9]*; do
    { read -r stat <"$process/stat"; } 2>/dev/null || continue
    read -r _ _ group _ <<<"${stat##*) }"
    [[ " 1 $$ " == *" ${process##*/} "* || $waiting == *" $group "* ]] || kill -KILL "${process##*/}" || true
done
left=()
for file in /tmp/* /dev/shm/*; do [ "$file" = /tmp/.workers ] || left+=("$file"); done
((${#left[@]} == 0)) || rm -rf "${left[@]}"
printf %s "${waiting# }"
