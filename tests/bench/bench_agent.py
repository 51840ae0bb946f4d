"""What the agent costs with 100 Python processes, 2 of them busy, while others come and go.

AGENT_SECONDS sets the length of the run (default: 600). The cost of the timer interrupts, which the busy
processes pay, is not in the agent's CPU time: bench_cost.py measures that.
"""

import contextlib
import os
import sys
import time

from common import chosen, print_table

from harness import PidNamespace, Process, find_python, start
from harness.agent import Agent

SECONDS = float(os.environ.get("AGENT_SECONDS") or 600)
PERIODS = 10
MOST_CPU_PERCENT, MOST_MEGABYTES = 0.5, 50

IDLE = "print('ready', flush=True); input()"
BUSY = """
import ast, difflib, inspect, json
print('ready', flush=True)
source = inspect.getsource(difflib)
while True:
    lines = ast.unparse(ast.parse(source)).splitlines()
    json.dumps(list(difflib.unified_diff(source.splitlines(), lines)), indent=1)
"""
CHURN = 'while :; do "$0" -c "sum(i * i for i in range(200000))"; sleep 1; done'


def periods(agent, totals):
    began = time.monotonic()
    before, first_cpu = agent.metrics(), agent.cpu_seconds()
    for period in range(1, PERIODS + 1):
        time.sleep(max(0, began + SECONDS * period / PERIODS - time.monotonic()))
        after = agent.metrics()
        spent, samples = (
            after[name] - before[name] for name in ("process_cpu_seconds_total", "pyebpf_samples_total")
        )
        megabytes = after["process_resident_memory_bytes"] / 1e6
        totals["cpu"] = 100 * (agent.cpu_seconds() - first_cpu) / (time.monotonic() - began)
        totals["memory"] = max(totals.get("memory", 0), megabytes)
        yield (
            f"{SECONDS * period / PERIODS:.0f} s",
            f"{after['pyebpf_targets']:.0f}",
            f"{samples:.0f}",
            f"{100 * spent * PERIODS / SECONDS:.2f}%",
            f"{megabytes:.1f} MB",
            f"{after['pyebpf_history_bytes'] / 1e6:.1f} MB",
        )
        before = after


def main():
    python, totals = find_python(), {}
    with PidNamespace() as namespace, contextlib.ExitStack() as stack:
        for code in [IDLE] * 98 + [BUSY] * 2:
            stack.enter_context(start(python, "-c", code, namespace=namespace))
        agent = stack.enter_context(Agent(namespace=namespace))
        stack.enter_context(Process("sh", "-c", CHURN, python, namespace=namespace))
        agent.profile()
        header = ("After", "Processes", "Samples", "CPU, of one core", "Resident", "Of which history")
        print_table(
            "The agent, with 100 processes and a new one every second", header, periods(agent, totals)
        )
    print(
        f"\nOver the whole run: {totals['cpu']:.2f}% of a core (the aim is under {MOST_CPU_PERCENT}%),",
        end=" ",
    )
    print(f"and at most {totals['memory']:.1f} MB (under {MOST_MEGABYTES} MB).")
    return totals["cpu"] < MOST_CPU_PERCENT and totals["memory"] < MOST_MEGABYTES


if __name__ == "__main__" and chosen(["agent"]):
    sys.exit(not main())
