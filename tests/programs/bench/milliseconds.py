"""From the moment of each line on standard input, spends millisecond N in a function named `at_N`."""

import sys
from time import perf_counter

for number in range(1500):
    exec(f"def at_{number}(start):\n while perf_counter() < start + {number + 1} / 1000: pass")
functions = [globals()[f"at_{number}"] for number in range(1500)]

print("ready", flush=True)
for _ in sys.stdin:
    start = perf_counter()
    for function in functions:
        function(start)
    print("done", flush=True)
