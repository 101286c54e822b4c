#!/bin/bash
# Stable libtest prints JSON only with this variable. Given to cargo, it would rebuild the
# dependencies whose build scripts watch it.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
