# shellcheck shell=bash
# Prints the options for the mocha that this folder has. Before version 6 it refuses those that it does not know.
manifest=node_modules/mocha/package.json
[ -e "$manifest" ] || manifest=/testbed/$manifest
case $(grep -s -m 1 '^ \{0,4\}"version":' "$manifest") in
*\"[0-3].*) ;;
*\"[45].*) echo --exit ;;
*) echo --no-bail --no-parallel --exit ;;
esac
