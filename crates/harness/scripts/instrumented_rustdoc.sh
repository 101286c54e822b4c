#!/bin/bash
# Keeps each example as a program of its own.
help=$(RUSTC_BOOTSTRAP=1 rustdoc -Zunstable-options --help)
options=(--persist-doctests /opt/swemill/warm/examples)
if [[ $help == *--merge-doctests* ]]; then
    options+=(--merge-doctests no)
else
    options+=(--nocapture)
fi
if [[ $help == *--test-runtool* ]]; then
    options+=(--test-runtool /swemill/keep_example.sh)
else
    options+=(--runtool /swemill/keep_example.sh)
fi
exec /swemill/rustdoc.sh "$@" -Zunstable-options "${options[@]}" \
    -Cstrip=symbols -L /tmp/.probe --extern swemill=/tmp/.probe/libswemill.rlib
