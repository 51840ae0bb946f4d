"""When told to, starts four threads in one function. Each is named after the line that it spins on."""

import os
import sys
import threading

SOURCE = """def work(line):
    while line == 2: pass
    while line == 3: pass
    while line == 4: pass
    while line == 5: pass
"""

scope = {}
eval(compile(SOURCE, "work.py", "exec"), scope)
os.write(1, b"ready\n")
sys.stdin.readline()
for line in range(2, 6):
    threading.Thread(target=scope["work"], args=(line,), name="line-%d" % line).start()
sys.stdin.readline()
