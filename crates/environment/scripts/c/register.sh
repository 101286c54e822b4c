# shellcheck shell=bash
cd /opt/swemill/build || exit 0
# Some projects build a program of tests, and never tell CTest of it.
if ctest --show-only | grep -qx 'Total Tests: 0'; then
    find "$PWD" -name CMakeFiles -prune -o -type f -executable -iname '*test*' -not -name 'lib*' \
        -printf 'add_test([[%f]] [[%p]])\n' | sort >CTestTestfile.cmake
fi
# The tests that parts.cmake has left out have no program, or one from an earlier build.
[ -s not_built ] || exit 0
marks=$(ctest --show-only --verbose | awk '
    NR == FNR { if ($0) words[$0]; next }
    /^[0-9]+: Test command:/ {
        is_out = NF == 3
        for (at = 4; at <= NF; at++) { word = $at; gsub(/"/, "", word); if (word in words) is_out = 1 }
    }
    is_out && sub(/^ +Test +#[0-9]+: /, "") {
        sub(/ \(Disabled\)$/, "")
        printf "set_tests_properties([==[%s]==] PROPERTIES DISABLED TRUE LABELS not_built)\n", $0
    }' not_built -)
echo "$marks" >>CTestTestfile.cmake
