#!/bin/bash
timeout 5 env "$@" python -I - <<'PYTHON'
import asyncio, subprocess, threading, time
time.sleep(0.01)
threading.Event().wait(0.01)
asyncio.run(asyncio.sleep(0.01))
subprocess.run(["true"], timeout=3, check=True)
print(int(time.time()))
PYTHON
