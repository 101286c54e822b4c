# shellcheck shell=bash
# Runs a compiler, unless precompile.sh has kept what the same command made of the same files.
key=$(printf '%s\0' "$@" | sha256sum)
kept=/opt/swemill/c/compiled/${key%% *}
object='' dependencies='' file='' option=''
for word; do
    case $option in
    -o) object=$word ;;
    -MF) dependencies=$word ;;
    -c) file=$word ;;
    esac
    option=$word
done
if [ -e "$kept/sums" ] && sha256sum --check --status "$kept/sums"; then
    cp "$kept/object" "$object" && exec cp "$kept/dependencies" "$dependencies"
fi
if [ -z "$file" ] || [ -z "$dependencies" ] || ! grep -qxF -- "$file" <<<"${PRECOMPILED-}"; then
    exec "$@"
fi
"$@" || exit
# Agents get this layer, so nothing is kept that has read more of the project than the framework.
inputs=$(sed -e ':a' -e '/\\$/{N;s/\\\n/ /;ba}' -e 's/^[^:]*://;q' "$dependencies" | xargs realpath | grep -vE '^/opt/swemill/toolchain/|^/usr/|\.modmap$')
if ! grep -vxF -- "$file" <<<"$inputs" | grep -qviE '^/testbed/.*(catch|doctest|gtest|gmock|google(test|mock))'; then
    mkdir -p "$kept" && cp "$object" "$kept/object" && cp "$dependencies" "$kept/dependencies" &&
        xargs -d '\n' sha256sum <<<"$inputs" >"$kept/sums"
fi
