"""The whole cost of a sample: interrupts, pauses and the profiler's own CPU time.

The target and the profiler share one CPU. The target reads the clock in a loop and adds up the time that is
taken from it. What it loses more than when alone is divided by the samples that fell in that time.
"""

from statistics import median, quantiles

from common import pinned

from harness import find_python, program, start

RATE = 1000
SLICE_SECONDS = 0.2  # long enough to hold the periodic work of every profiler
SLICES = 4


def lower_quartile(values):
    """A busy host only ever adds to a slice, so the quiet ones are nearest the truth."""
    return quantiles(values, method="inclusive")[0] if len(values) > 1 else values[0]


def start_stopwatch(*options, python=None):
    """Its `alone` gathers the slices in which nothing profiles it."""
    interpreter = find_python(python) if python else find_python()
    target = start(interpreter, program("bench/stopwatch.py"), *options, **pinned())
    target.alone = []
    return target


def spin(target, function, seconds=SLICE_SECONDS):
    """The share of the time that was lost, and the seconds in all."""
    target.send(f"{function} {seconds}")
    lost, elapsed = map(float, target.read_line().split())
    return lost / elapsed, elapsed


class Trial:
    """One profiler on one target, over several rounds."""

    def __init__(self, target, profiler, mode="cpu", warm_up=0.15):
        self.target, self.profiler, self.mode, self.warm_up = target, profiler, mode, warm_up
        self.slices, self.rates, self.peaks = [], [], []

    def run_round(self):
        self.target.alone += [spin(self.target, "measured")[0] for _ in range(SLICES // 2)]
        with self.profiler.attached(self.target.pid, RATE, self.mode, **pinned()) as process:
            self.profiler.await_sampling(process)
            spin(self.target, "warm_up", self.warm_up)
            lost, elapsed = zip(*(spin(self.target, "measured") for _ in range(SLICES)), strict=True)
        self.slices += lost
        if process.stacks is not None:
            samples = sum(count for stack, count in process.stacks.items() if "measured" in stack)
            assert samples, f"{self.profiler.name} saw nothing of the window"
            self.rates.append(samples / sum(elapsed))
            self.peaks.append(process.peak_megabytes)

    def microseconds(self, typical=lower_quartile):
        return (typical(self.slices) - typical(self.target.alone)) / median(self.rates or [RATE]) * 1e6

    def rate_and_memory(self):
        """As the cells of a table."""
        return (f"{median(self.rates):,.0f}", f"{median(self.peaks):.0f}") if self.rates else ("", "")
