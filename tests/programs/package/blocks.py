"""Uses the pyebpf package in the way that the first argument names. The second is the backend."""

import asyncio
import json
import os
import sys
import time

import pyebpf

OPTIONS = {"backend": sys.argv[2], "rate": 1000}


def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def outside():
    spin(0.1)


def inside():
    spin(0.3)


def nap():
    time.sleep(0.3)


def show(run, **options):
    sys.stdout.write(run.render("raw", **options).decode())


def seconds_queued():
    with open("/proc/thread-self/schedstat") as counts:
        return int(counts.read().split()[1]) / 1e9


def timed(phase):
    """Gives milliseconds. Unlike time.thread_time, "unqueued" includes what a hypervisor stole."""
    queued, start = seconds_queued(), time.monotonic()
    phase()
    wall = time.monotonic() - start
    return {"wall": 1000 * wall, "unqueued": 1000 * (wall - (seconds_queued() - queued))}


def block():
    outside()
    with pyebpf.profile("out.svg", mode="wall,cpu", **OPTIONS) as run:
        spent = {"inside": timed(inside), "nap": timed(nap)}
    outside()
    with open("spent.json", "w") as file:
        json.dump(spent, file)
    run.save("out.pyebpf")
    show(run)


def decorated():
    run = pyebpf.profile(**OPTIONS)

    @run
    async def fail():
        await asyncio.sleep(0)
        inside()
        raise KeyError("passed through")

    try:
        asyncio.run(fail())
    except KeyError as error:
        assert error.args == ("passed through",)
        assert run(lambda value: inside() or value)(5) == 5
        show(run)


def labelled():
    with pyebpf.profile(**OPTIONS) as run, pyebpf.label(customer="acme", step=0):
        outside()
        with pyebpf.label(step=1):
            inside()
    show(run, by=["customer", "step"])


def abandoned():
    with pyebpf.profile(**OPTIONS):
        if os.fork() == 0:  # keeps the sampler's standard input open
            sys.stdin.read()
            os._exit(0)
        print("ready", flush=True)
        time.sleep(1000)


def unsaved():
    try:
        with pyebpf.profile("missing/out.svg", **OPTIONS):
            raise KeyError
    except KeyError:
        print("passed through")


def slowest():
    with pyebpf.profile(by="job", slowest=1, **OPTIONS) as run, pyebpf.label(job="long"):
        nap()
    print(run)


def refused():
    try:
        with pyebpf.profile(mode="wal"):
            print("the block ran")
    except pyebpf.ProfilerError as error:
        print(error)


globals()[sys.argv[1]]()
