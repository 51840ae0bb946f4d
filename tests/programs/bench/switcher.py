"""Trades a byte with `cat`, with enough work in between to block about 50,000 times a second.

For each number of seconds on standard input, prints the exchanges and the context switches per second.
"""

import os
import resource
import subprocess
import sys
import time

echo = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def switches():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_nvcsw + usage.ru_nivcsw


def exchange(seconds, work):
    count, before, end = 0, switches(), time.perf_counter() + seconds
    while time.perf_counter() < end:
        os.write(echo.stdin.fileno(), b"x")
        os.read(echo.stdout.fileno(), 1)
        for _ in range(work):
            pass
        count += 1
    return count / seconds, (switches() - before) / seconds


def nested(depth, *arguments):
    return nested(depth - 1, *arguments) if depth else exchange(*arguments)


work = 500
for _ in range(10):
    work = int(work * exchange(0.05, work)[1] / 50000) + 1
print("ready", flush=True)
for line in sys.stdin:
    print(*nested(20, float(line), work), flush=True)
