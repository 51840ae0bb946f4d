"""The whole cost of a sample: interrupts, pauses and the profiler's own CPU time.

The target and the profiler share one CPU. The target reads the clock in a loop and adds up the time that is
taken from it. What it loses more than when alone is divided by the samples that fell in that time.
"""

import operator
import os
from itertools import pairwise
from statistics import mean, median, quantiles

from common import pinned
from profilers import paused

from harness import find_python, program, start

RATE = 1000
SLICE_SECONDS = 0.2  # long enough to hold the periodic work of every profiler
SLICES = 4
# Shorter gaps are not counted. Raise it only where the host adds many, and keep it below an interrupt's cost.
GAP_US = float(os.environ.get("GAP_US") or 1.5)
COLUMNS = ("µs a sample", "Quartiles", "Hz reached", "Resident MB")


def start_stopwatch(*options, python=None):
    interpreter = find_python(python) if python else find_python()
    return start(interpreter, program("bench/stopwatch.py"), "--gap", GAP_US, *options, **pinned())


def spin(target, function, seconds=SLICE_SECONDS):
    """The share of the time that was lost, and the seconds in all."""
    target.send(f"{function} {seconds}")
    lost, elapsed = map(float, target.read_line().split())
    return lost / elapsed, elapsed


class Trial:
    """One profiler on one target, over several rounds."""

    def __init__(self, target, profiler, mode="cpu", warm_up=0.15):
        self.target, self.profiler, self.mode, self.warm_up = target, profiler, mode, warm_up
        self.shares, self.rates, self.peaks = [], [], []

    def run_round(self):
        """A host's noise drifts within a second, so a profiler that can be paused is, after every slice."""
        can_pause = self.profiler.has_timers and self.mode != "wall"
        profiled, alone = [], [self._lost_alone()]
        with self.profiler.attached(self.target.pid, RATE, self.mode, **pinned()) as process:
            self.profiler.await_sampling(process)
            spin(self.target, "warm_up", self.warm_up)
            for _ in range(SLICES):
                profiled.append(spin(self.target, "measured"))
                if can_pause:
                    with paused(process):
                        alone.append(self._lost_alone())
                    spin(self.target, "warm_up", 0.05)
        lost, elapsed = zip(*profiled, strict=True)
        baselines = map(mean, pairwise(alone)) if can_pause else [mean((*alone, self._lost_alone()))] * SLICES
        self.shares += map(operator.sub, lost, baselines)
        if process.stacks is not None:
            samples = sum(count for stack, count in process.stacks.items() if "measured" in stack)
            assert samples, f"{self.profiler.name} saw nothing of the window"
            self.rates.append(samples / sum(elapsed))
            self.peaks.append(process.peak_megabytes)

    def _lost_alone(self):
        return spin(self.target, "warm_up", SLICE_SECONDS / 2)[0]

    def microseconds(self):
        """The quartiles of a sample's cost."""
        return [share / median(self.rates or [RATE]) * 1e6 for share in quantiles(self.shares)]

    def cells(self):
        """For the columns of COLUMNS."""
        low, middle, high = self.microseconds()
        counted = (f"{median(self.rates):,.0f}", f"{median(self.peaks):.0f}") if self.rates else ("", "")
        return f"{middle:,.1f}", f"{low:,.0f} to {high:,.0f}", *counted
