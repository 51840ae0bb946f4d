"""Spins on the last line of a function of 20,000 lines."""

import os

LINES = 20000
source = "def long(ready):\n" + " x = ready\n" * (LINES - 3) + " ready()\n while ready: pass\n"
scope = {}
eval(compile(source, "long.py", "exec"), scope)
scope["long"](lambda: os.write(1, b"ready\n"))
