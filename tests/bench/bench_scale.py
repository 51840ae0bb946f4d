"""How pyebpf's cost and memory grow with the processes, threads and functions of its target."""

from common import ROUNDS, chosen, print_table
from profilers import Pyebpf
from whole_cost import COLUMNS, RATE, Trial, start_stopwatch

# The sizes, and the modes in which they matter.
CASES = {
    "processes": ((100, 1000), ("cpu", "wall")),
    "threads": ((200, 2000), ("cpu", "wall")),
    "functions": ((10_000, 100_000), ("cpu",)),
}
# Long enough to read every idle stack once, and to meet nine in ten of 100,000 functions.
WARM_UP_SECONDS = {"processes": 0.5, "threads": 0.5, "functions": 5}


def rows():
    for name in chosen(CASES):
        sizes, modes = CASES[name]
        profiler = Pyebpf(flags=("--subprocesses",) if name == "processes" else ())
        for size in sizes:
            with start_stopwatch(f"--{name}", size) as target:
                for mode in modes:
                    trial = Trial(target, profiler, mode, WARM_UP_SECONDS[name])
                    for _ in range(ROUNDS):
                        trial.run_round()
                    yield f"{size:,} {name}", mode, *trial.cells()


if chosen(CASES):
    header = ("Target", "Mode", *COLUMNS)
    print_table(f"Growth, at {RATE:,} Hz and 50 frames", header, rows())
