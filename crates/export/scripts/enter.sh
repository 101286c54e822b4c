#!/bin/bash
# An image's entry point. The task's layer is unpacked after the shared one, so the times at which
# files last changed, and their order in a folder, would point at the edit. A change of mode that
# changes nothing evens both out.
{ find /testbed /opt/swemill/objects ! -type l -print0 | sort -z | xargs -0 chmod u+r; } 2>/dev/null
exec "$@"
