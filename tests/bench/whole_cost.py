"""The whole cost of a sample: interrupts, pauses and the profiler's own CPU time.

The target and the profiler share one CPU. The target reads the clock in a loop and adds up the time that is
taken from it. What it loses more than when alone, just before and just after, is divided by the samples that
fell in that window. A window is the median of several slices, which drops the host's rare long interruptions.
"""

from statistics import median
from typing import NamedTuple

from common import pinned

from harness import find_python, program, start

RATE = 1000
SLICE_SECONDS = 0.2  # long enough to hold the periodic work of every profiler
SLICES = 3


class Cost(NamedTuple):
    microseconds: float
    rate: float
    megabytes: float  # 0 for what counts no samples


def medians(costs):
    return Cost(*map(median, zip(*costs, strict=True)))


def start_stopwatch(*options, python=None):
    interpreter = find_python(python) if python else find_python()
    return start(interpreter, program("bench/stopwatch.py"), *options, **pinned())


def spin(target, function, seconds=SLICE_SECONDS):
    """The share of the time that was lost, and the seconds in all."""
    target.send(f"{function} {seconds}")
    lost, elapsed = map(float, target.read_line().split())
    return lost / elapsed, elapsed


def measure(target, profiler, mode="cpu", warm_up=0.5):
    alone = [spin(target, "measured")[0]]
    with profiler.attached(target.pid, RATE, mode, **pinned()) as process:
        profiler.await_sampling(process)
        spin(target, "warm_up", warm_up)
        lost, elapsed = zip(*(spin(target, "measured") for _ in range(SLICES)), strict=True)
    alone += [spin(target, "measured")[0] for _ in range(SLICES - 1)]
    taken = (median(lost) - median(alone)) * 1e6
    if process.stacks is None:
        return Cost(taken / RATE, RATE, 0)
    rate = sum(count for stack, count in process.stacks.items() if "measured" in stack) / sum(elapsed)
    assert rate, f"{profiler.name} saw nothing of the window"
    return Cost(taken / rate, rate, process.peak_megabytes)
