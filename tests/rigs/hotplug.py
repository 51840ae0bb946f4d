"""Samples while a CPU goes and comes. For a guest only: test_faults.py runs it there."""

import os
import sys
from pathlib import Path

from harness import program, recording, start, wait_until


def set_online(is_online):
    Path("/sys/devices/system/cpu/cpu1/online").write_text(str(int(is_online)))


def await_samples_on(cpu, stage):
    os.sched_setaffinity(target.pid, {cpu})
    before = recorder.snapshot().count("spin")
    wait_until(lambda: recorder.snapshot().count("spin") > before + 10)
    print(stage, flush=True)


assert "lowerdir=/lower," in Path("/proc/mounts").read_text(), "this is not the root that guest-init makes"
set_online(False)
with (
    start(sys.executable, program("spin.py")) as target,
    recording("-p", target.pid, backend="bpf") as recorder,
):
    await_samples_on(0, "offline")
    set_online(True)
    await_samples_on(1, "online")
    set_online(False)
    set_online(True)
    await_samples_on(1, "again")
