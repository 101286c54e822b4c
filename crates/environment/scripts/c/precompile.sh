# shellcheck shell=bash
# Compiles the given files of a test framework once, for compile.sh to hand out. It is no fault if that fails.
echo 'set(CMAKE_CXX_COMPILER_LAUNCHER bash /opt/swemill/c/compile.sh CACHE STRING "")' >>/opt/swemill/c/options.cmake
if cmake -B /opt/swemill/build -G Ninja -C /opt/swemill/c/options.cmake -DFETCHCONTENT_FULLY_DISCONNECTED=ON; then
    for file; do
        ninja -C /opt/swemill/build -t query "/testbed/$file" | sed -n 's/^    \(.*\.o\)$/\1/p'
    done | PRECOMPILED=$(printf '/testbed/%s\n' "$@") xargs -r -d '\n' ninja -C /opt/swemill/build -j 2 -k 0
fi
rm -rf /opt/swemill/build
