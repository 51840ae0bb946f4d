"""The cost of a sample beside the peers', by the method of whole_cost.py. Also draws build/cost.svg."""

import contextlib
from dataclasses import dataclass

from chart import draw_bars
from common import ROUNDS, chosen, print_table
from profilers import Austin, EmptyProgram, Pyebpf, PySpy, Tachyon
from whole_cost import RATE, measure, medians, start_stopwatch

from harness import PYEBPF

PEERS = (Tachyon(), Austin(), PySpy())
HEADER = ("Case", "Profiler", "Python", "µs a sample", "Range", "Times pyebpf", "Hz reached", "Resident MB")


@dataclass
class Case:
    others: tuple = ()
    options: tuple = ()  # of the target
    python: str = "3.12"
    mode: str = "cpu"


CASES = {
    "50-frames": Case((EmptyProgram(), Pyebpf("user"), *PEERS)),
    "500-frames": Case((Pyebpf("user"), *PEERS), ("--frames", 500)),
    "200-idle-threads": Case((Pyebpf("user"), *PEERS), ("--threads", 200)),
    "python-3.10": Case((Austin(),), python="3.10"),
    "python-3.11": Case((Austin(),), python="3.11"),
    "python-3.15": Case((Tachyon(),), python="3.15"),
    "changing-stack": Case((Tachyon(), Austin()), ("--changing",)),
    "wall-200-idle-threads": Case(PEERS, ("--threads", 200), mode="wall"),
    "native": Case((PySpy(),), mode="native"),
}
CHARTED = ("50-frames", "500-frames", "200-idle-threads")


def take_turns(case):
    """For each profiler, its Python and a Cost from each round."""
    pythons = {profiler: profiler.python or case.python for profiler in (Pyebpf(), *case.others)}
    costs = {profiler: [] for profiler in pythons}
    with contextlib.ExitStack() as stack:
        targets = {
            version: stack.enter_context(start_stopwatch(*case.options, python=version))
            for version in set(pythons.values())
        }
        for _ in range(ROUNDS):
            for profiler, version in pythons.items():
                costs[profiler].append(measure(targets[version], profiler, case.mode))
    return [(profiler, version, costs[profiler]) for profiler, version in pythons.items()]


def rows(results):
    for name in chosen(CASES):
        for profiler, version, costs in take_turns(CASES[name]):
            cost = medians(costs)
            results.setdefault(name, {})[profiler.name] = cost.microseconds
            ours = results[name][Pyebpf().name]
            yield (
                name,
                profiler.name,
                version,
                f"{cost.microseconds:,.1f}",
                f"{min(costs).microseconds:,.1f} to {max(costs).microseconds:,.1f}",
                f"{cost.microseconds / ours:,.1f}" if ours > 0 else "lost in noise",
                f"{cost.rate:,.0f}" if cost.megabytes else "not counted",
                f"{cost.megabytes:.0f}" if cost.megabytes else "",
            )


if chosen(CASES):
    results = {}
    print_table(f"The cost of a sample at {RATE:,} Hz, median of {ROUNDS} rounds", HEADER, rows(results))
    if results.keys() >= set(CHARTED):
        groups = {name.replace("-", " "): results[name] for name in CHARTED}
        (PYEBPF.parent / "cost.svg").write_text(draw_bars("Microseconds a sample, on a log scale", groups))
