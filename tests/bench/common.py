"""What benchmarks share. `make bench` runs every bench_*.py in this folder; each prints Markdown."""

import os

from harness.processes import restore_signals

restore_signals()

ROUNDS = int(os.environ.get("ROUNDS") or 5)
CPUS = sorted(os.sched_getaffinity(0))


def chosen(names):
    """Those that CASES lists, or all."""
    wanted = os.environ.get("CASES", "").split()
    return [name for name in names if not wanted or name in wanted]


def pinned(cpu=CPUS[-1]):
    """Options that keep a Process on one CPU."""
    return {"preexec_fn": lambda: os.sched_setaffinity(0, [cpu])}


def print_table(title, header, rows):
    """Prints each row as it comes."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
