"""Computes outside a handler, inside one, inside a generator that a handler runs, and in the collector."""

import gc
import sys

from timed import spin


def calm():
    spin(0.01)


def handling():
    spin(0.01)


def generator():
    spin(0.01)
    yield


def fail():
    try:
        raise ValueError
    except ValueError:
        handling()
        list(generator())


def collect():
    gc.collect()


cycles = [[] for _ in range(200000)]
print("ready")
sys.stdout.flush()
while True:
    calm()
    fail()
    collect()
