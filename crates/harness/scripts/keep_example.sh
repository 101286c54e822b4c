#!/bin/bash
# rustdoc calls this in place of each example that is to be run. Since one can be meant to panic,
# it notes how the example ends.
folder=${1%/*}
name=${folder##*/}
ln "$1" "$folder/$name"
/swemill/record.sh "$folder/$name"
SWEMILL_QUIET=1 "$@"
status=$?
echo "$name $status" >>/tmp/.examples
exit "$status"
