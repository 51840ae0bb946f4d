"""Usage: stopwatch.py FRAMES IDLE_THREADS steady|changing

For each line `FUNCTION SECONDS` on standard input, spins that long under that function, reading the clock,
and prints the seconds that were taken from it (all gaps above 1.5 microseconds) and the seconds in all.
"""

import random
import sys
import threading
from time import perf_counter_ns

STEADY = """
def level_{depth}_{variant}(path):
    levels[{depth} + 1][0](path)
"""
# Calls and returns take time too, so the clock is read between all of them.
CHANGING = """
def level_{depth}_{variant}(path):
    tick()
    levels[{depth} + 1][path >> 2 * {depth} & 3](path)
    tick()
"""

last = lost = deadline = 0


def tick(path=None):
    global last, lost
    now = perf_counter_ns()
    if now - last > 1500:
        lost += now - last
    last = now


def spin(path):
    global last, lost
    before = perf_counter_ns()
    while before < deadline:
        now = perf_counter_ns()
        if now - before > 1500:
            lost += now - before
        before = now
    last = before


def define(depth, variant):
    exec((CHANGING if changing else STEADY).format(depth=depth, variant=variant), globals())
    return globals()[f"level_{depth}_{variant}"]


def window():
    while last < deadline:
        levels[0][0](random.getrandbits(2 * len(levels)))


def warm_up():
    window()


def measured():
    window()


changing = sys.argv[3] == "changing"
levels = [[define(depth, variant) for variant in range(4)] for depth in range(int(sys.argv[1]) - 4)]
levels.append([tick if changing else spin] * 4)
for _ in range(int(sys.argv[2])):
    threading.Thread(target=threading.Event().wait, daemon=True).start()

print("ready", flush=True)
for line in sys.stdin:
    function, seconds = line.split()
    start = last = perf_counter_ns()
    lost, deadline = 0, start + int(float(seconds) * 1e9)
    globals()[function]()
    print(lost / 1e9, (last - start) / 1e9, flush=True)
