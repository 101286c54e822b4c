#!/bin/bash
# The server grades this task, outside the agent's sandbox. This writes no reward, so Harbor reports an error.
echo 'Pass --verifier swemill.integrations.harbor:Verifier to harbor run.' >&2
exit 1
