"""How soon pyebpf starts, how fast it can sample, and what wall mode costs a target that often blocks."""

import os
import re
import subprocess
import termios
import time
from statistics import median

from common import CPUS, ROUNDS, chosen, pinned, print_table
from profilers import Austin, Pyebpf, PySpy
from whole_cost import spin

from harness import BACKENDS, PYEBPF, Process, conda_tool, find_python, program, recording, run, start

PROFILERS = (Pyebpf(), Pyebpf("user"), PySpy(), Austin())


def first_sample():
    def milliseconds(target, profiler):
        target.send()
        with profiler.attached(target.pid, 1000, **pinned(CPUS[0])) as process:
            target.expect("done")
        return min(map(int, re.findall(r"\bat_(\d+)", " ".join(process.stacks))))

    with start(find_python(), program("bench/milliseconds.py"), **pinned()) as target:
        for profiler in PROFILERS:
            delay = median(milliseconds(target, profiler) for _ in range(min(ROUNDS, 3)))
            yield "from the command to its first sample", profiler.name, f"{delay:.0f} ms"


def dump():
    def seconds(*command):
        before = time.perf_counter()
        run(*command)
        return time.perf_counter() - before

    with start(find_python(), program("bench/stopwatch.py"), "--threads", 200) as target:
        for tool in (PYEBPF, conda_tool("py-spy")):
            taken = median(seconds(tool, "dump", "-p", target.pid) for _ in range(ROUNDS))
            yield "`dump` of 201 threads", tool.name, f"{taken * 1000:.0f} ms"


def high_rate(rate=20000):
    with (
        start(find_python(), program("bench/stopwatch.py")) as target,
        recording("-p", target.pid, "-r", rate, backend="bpf") as recorder,
    ):
        before = target.cpu_seconds()
        target.send(f"measured {ROUNDS}")
        target.read_line()
        due = (target.cpu_seconds() - before) * rate
        samples = recorder.stop().count("measured")
    yield f"samples delivered at {rate:,} Hz, 50 frames", "pyebpf", f"{samples / due:.1%} of {due:,.0f}"


def switching():
    def speed(target):
        target.send(0.5)
        return [float(number) for number in target.read_line().split()]

    def slowdown(target, profiler):
        alone, switches = speed(target)
        with profiler.attached(target.pid, 100, "wall", **pinned()) as process:
            profiler.await_sampling(process)
            return alone / speed(target)[0] - 1, switches

    with start(find_python(), program("bench/switcher.py"), **pinned()) as target:
        for profiler in PROFILERS[:3]:
            share, switches = map(
                median, zip(*(slowdown(target, profiler) for _ in range(ROUNDS)), strict=True)
            )
            yield (
                f"slowdown in wall mode at 100 Hz, {switches:,.0f} switches a second",
                profiler.name,
                f"{share:.1%}",
            )


def top(seconds=10):
    """On a terminal of 120 by 40, once it has started, of a program whose stack never repeats."""
    master, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    streams = {"stdin": terminal, "stdout": terminal, "env": {"TERM": "xterm-256color"}}
    with Process("cat", stdin=master, stdout=subprocess.DEVNULL):
        for backend in BACKENDS:
            with (
                start(find_python(), program("bench/stopwatch.py"), "--changing") as target,
                Process(PYEBPF, "top", "--backend", backend, "-p", target.pid, **streams) as viewer,
            ):
                spin(target, "warm_up", 1)
                before = viewer.cpu_seconds()
                spin(target, "measured", seconds)
                assert viewer.popen.poll() is None, f"early end of {viewer}"
                share = (viewer.cpu_seconds() - before) / seconds
            yield "`top`'s own CPU time at 100 Hz, of one core", Pyebpf(backend).name, f"{share:.2%}"
    os.close(master)
    os.close(terminal)


CASES = {"first-sample": first_sample, "dump": dump, "20-khz": high_rate, "switching": switching, "top": top}

if chosen(CASES):
    rows = (row for name in chosen(CASES) for row in CASES[name]())
    print_table("Starting, high rates and frequent switches", ("Measure", "Profiler", "Result"), rows)
