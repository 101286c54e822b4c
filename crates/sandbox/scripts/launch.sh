#!/bin/sh
# Usage: launch.sh FOLDER BWRAP [ARGUMENT...]
# Runs on the host. bubblewrap takes two of its files as descriptors.
folder=$1
shift
# Should the machine run out of memory, the kernel is to pick the sandbox.
{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
exec "$@" 3>"$folder/info" 4<"$folder/seccomp"
