"""Parks greenlets, some below calls from C, and prints the frames that greenlet itself gives for them."""

import gc
import json
import sys

import gevent
import gevent.event

never = gevent.event.Event()


def park(_=None):
    never.wait()


def through_c(depth):
    return sorted([depth - 1], key=through_c if depth else park)


def frames_of(frame):
    while frame:
        yield [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_lineno]
        frame = frame.f_back


def churn():
    """Writes over the part of the C stack where the others' entry frames were."""
    return sorted([0], key=lambda _: list(map(repr, [[[[0.5]]]])))


def start(name, *call):
    worker = gevent.spawn(*call)
    worker.name = name
    return worker


# One in each of the collector's lists.
gc.disable()
workers = [start("frozen", park)]
gc.freeze()
for generation in (1, 0):
    workers.append(start("aged %d" % generation, park))
    gc.collect(generation)
workers.append(start("nested", through_c, 3))
gevent.spawn(churn).join()
print("ready", flush=True)
# Asking greenlet for frames relinks them, so that comes only after they have been read.
sys.stdin.readline()
print(json.dumps({worker.name: list(frames_of(worker.gr_frame)) for worker in workers}), flush=True)
sys.stdin.readline()
