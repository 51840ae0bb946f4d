"""Computes, sleeps, and computes again. Prints how long it slept."""

import time


def compute():
    end = time.process_time() + 0.15
    while time.process_time() < end:
        sum(range(1000))


def first():
    compute()


def second():
    compute()


first()
began = time.monotonic()
time.sleep(0.4)
print(time.monotonic() - began)
second()
