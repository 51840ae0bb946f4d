"""Computes, sleeps and takes more memory in turn, and at times gives it all back, until it is killed."""

import time


def grow():
    kept = []
    for _ in range(50):
        kept.append(b"x" * 200_000)
        sum(range(100_000))
        time.sleep(0.002)


print("ready", flush=True)
while True:
    grow()
