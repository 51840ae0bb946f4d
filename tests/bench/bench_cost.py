"""The whole cost of a sample: interrupts, pauses and the profiler's own CPU time.

The target and the profiler share one CPU. The target reads the clock in a loop and adds up the time that is
taken from it. What it loses more than when alone is divided by the samples that fell in that window.
"""

import contextlib
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from common import ROUNDS, chosen, pinned, print_table
from profilers import Austin, EmptyProgram, Pyebpf, PySpy, Tachyon

from harness import find_python, program, start

RATE = 1000
WINDOW_SECONDS = 0.6
PEERS = (PySpy(), Austin(), Tachyon())


@dataclass
class Case:
    others: tuple = ()
    python: str = "3.12"
    frames: int = 50
    idle_threads: int = 0
    stack: str = "steady"
    mode: str = "cpu"


CASES = {
    "50-frames": Case((EmptyProgram(), Pyebpf("user"), *PEERS)),
    "500-frames": Case((Pyebpf("user"), *PEERS), frames=500),
    "200-idle-threads": Case((Pyebpf("user"), *PEERS), idle_threads=200),
    "python-3.10": Case((Austin(),), python="3.10"),
    "python-3.11": Case((Austin(),), python="3.11"),
    "python-3.15": Case(python="3.15"),
    "changing-stack": Case((Austin(), Tachyon()), stack="changing"),
    "wall-200-idle-threads": Case(PEERS, idle_threads=200, mode="wall"),
    "native": Case((PySpy(),), mode="native"),
}


class Window(NamedTuple):
    lost: float  # a share of the time
    rate: float = 0
    megabytes: float = 0


def spin(target, function, seconds):
    target.send(f"{function} {seconds}")
    lost, elapsed = map(float, target.read_line().split())
    return lost / elapsed, elapsed


def profiled_window(target, profiler, mode):
    with profiler.attached(target.pid, RATE, mode, **pinned()) as process:
        profiler.await_sampling(process)
        spin(target, "warm_up", 0.15)
        lost, elapsed = spin(target, "measured", WINDOW_SECONDS)
    if process.stacks is None:
        return Window(lost, RATE)
    samples = sum(count for stack, count in process.stacks.items() if "measured" in stack)
    assert samples, f"{profiler.name} saw nothing of the window"
    return Window(lost, samples / elapsed, process.peak_megabytes)


def measure(case):
    """For each profiler, its Python and a (microseconds, rate, megabytes) from each round."""
    pythons = {profiler: profiler.python or case.python for profiler in (Pyebpf(), *case.others)}
    command = (program("bench/stopwatch.py"), case.frames, case.idle_threads, case.stack)
    alone = {version: [] for version in pythons.values()}
    windows = {profiler: [] for profiler in pythons}
    with contextlib.ExitStack() as stack:
        targets = {v: stack.enter_context(start(find_python(v), *command, **pinned())) for v in alone}
        for _ in range(ROUNDS):
            for version, target in targets.items():
                alone[version].append(spin(target, "measured", WINDOW_SECONDS)[0])
            for profiler, version in pythons.items():
                windows[profiler].append(profiled_window(targets[version], profiler, case.mode))
    for profiler, version in pythons.items():
        noise = median(alone[version])
        yield (
            profiler,
            version,
            [((w.lost - noise) / w.rate * 1e6, w.rate, w.megabytes) for w in windows[profiler]],
        )


def rows():
    for name in chosen(CASES):
        ours = None
        for profiler, version, rounds in measure(CASES[name]):
            costs = [cost for cost, _, _ in rounds]
            cost, rate, megabytes = map(median, zip(*rounds, strict=True))
            ours = ours or cost
            yield (
                name,
                profiler.name,
                version,
                f"{cost:,.1f}",
                f"{min(costs):,.1f} to {max(costs):,.1f}",
                f"{cost / ours:,.1f}" if ours > 0 else "lost in noise",
                f"{rate:,.0f}" if megabytes else "not counted",
                f"{megabytes:.0f}" if megabytes else "",
            )


if chosen(CASES):
    header = (
        "Case",
        "Profiler",
        "Python",
        "µs a sample",
        "Range",
        "Times pyebpf",
        "Hz reached",
        "Resident MB",
    )
    print_table(f"The cost of a sample at {RATE:,} Hz, median of {ROUNDS} rounds", header, rows())
