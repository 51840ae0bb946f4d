"""When told to, starts threads that sleep. When told again, wakes them one after another, and they end."""

import os
import sys
import time

from timed import background

THREADS = 500
gate, opener = os.pipe()


def leaver():
    os.read(gate, 1)


print("ready", flush=True)
sys.stdin.readline()
for _ in range(THREADS):
    background(leaver)
print("started", flush=True)
sys.stdin.readline()
for _ in range(THREADS):
    os.write(opener, b"x")
    time.sleep(0.0001)
sys.stdin.readline()
