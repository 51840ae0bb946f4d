"""pyebpf's memory with --native, on a program that keeps numpy and scipy busy."""

from pathlib import Path

from common import chosen, print_table

from harness import conda_env, program, recording, start
from harness.native import burn

SECONDS = 10


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(python, *options):
    with (
        start(python, program("native/libraries.py"), "science") as target,
        recording("-p", target.pid, "-r", 1000, *options, backend="bpf") as recorder,
    ):
        burn(target, SECONDS)
        profile = recorder.snapshot()
        peak = peak_megabytes(recorder.pid)
    return " ".join(options) or "none", profile.total(), len(profile), f"{peak:.0f}"


if chosen(["native-memory"]):
    python = conda_env("scipy", "python=3.12", "scipy") / "bin" / "python"
    rows = (measure(python, *options) for options in ((), ("--native",), ("--native", "--kernel")))
    print_table("Memory with numpy and scipy", ("Options", "Samples", "Distinct stacks", "Peak MB"), rows)
