#!/bin/bash
# An example passes if its process ends with 0, so a call to exit is linked to crash instead.
no_exit=-Clink-arg=-Wl,--wrap=exit,--defsym=__wrap_exit=0,--wrap=_exit,--defsym=__wrap__exit=0
# Stable libtest prints JSON only with this variable. Given to cargo, it would rebuild the
# dependencies whose build scripts watch it.
RUSTC_BOOTSTRAP=1 exec rustdoc "$no_exit" "$@"
