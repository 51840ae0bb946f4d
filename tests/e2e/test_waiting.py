"""The modes other than cpu. Each program times its own phases, and that is what a profile must agree with."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import each_version, need_root, program, pyebpf, record, recording, sample, skip, start

RATE = 1000


def profile_of(python, name, *arguments, mode, backend, rate=RATE):
    """The profile, and the ticks that each phase is due by the program's own clock."""
    with (
        start(python, program(f"waiting/{name}"), *arguments) as target,
        recording("-p", target.pid, "-r", rate, "-t", "--mode", mode, backend=backend) as recorder,
    ):
        target.send()
        spent = json.loads(target.expect("spent"))
        return recorder.stop(), {phase: seconds * rate for phase, seconds in spent.items()}


def assert_split(profile, due, *phases):
    assert profile.count("work") == pytest.approx(due["work"], rel=0.02)
    for phase in phases:
        assert profile.under("work").share(phase) == pytest.approx(due[phase] / due["work"], abs=0.03), phase


@pytest.mark.parametrize("rhythm", [(10, 0.03, 0.07), (500, 0.0005, 0.0015)], ids=["slow", "within a tick"])
def test_wall_time_is_split_as_it_was_spent(python, rhythm):
    profile, due = profile_of(python, "mix.py", *rhythm, 0, mode="wall", backend="bpf", rate=2 * RATE)
    assert_split(profile, due, "compute", "nap")
    assert profile.under("nap").share("[blocked]") > 0.3
    assert profile.under("compute").count("[blocked]") == 0


def test_wall_time_from_userspace(python):
    profile, due = profile_of(python, "mix.py", 5, 0.12, 0.28, 0, mode="wall", backend="user")
    assert_split(profile, due, "compute", "nap")


def test_threads_that_never_wake_count_for_the_whole_time(python, backend):
    with start(python, program("waiting/mix.py"), 0, 0, 0, 200) as target:
        profile = record("-p", target.pid, "-r", RATE, "-d", 1, "-t", "--idle", backend=backend)
    seconds = float(re.search(r"in ([0-9.]+) s", profile.stderr)[1])
    sleepers = profile.under("sleeper")
    assert len(sleepers) == 200
    assert sleepers.share("[blocked]") == 1
    assert 0.98 * RATE <= min(sleepers.values()) <= max(sleepers.values()) <= (seconds + 0.05) * RATE


@pytest.mark.kernel
@each_version()
def test_blocked_threads_have_their_stacks_on_every_version(python):
    profile, _ = profile_of(python, "mix.py", 1, 0, 0.05, 1, mode="wall", backend="bpf")
    assert {stack.names[-2] for stack in profile.under("[blocked]")} >= {"sleeper", "nap", "when_told"}


def test_long_waits_among_quick_ones_keep_their_own_stack(python):
    profile, due = profile_of(python, "chatter.py", mode="wall", backend="bpf")
    assert profile.under("work").share("nap") == pytest.approx(due["nap"] / due["work"], abs=0.03)
    assert profile.count("work") + profile.count("[unknown]") == pytest.approx(due["work"], rel=0.02)


def test_waiting_for_a_cpu_is_not_blocking(python, backend):
    profile, due = profile_of(python, "crowded.py", mode="wall", backend=backend)
    computing = profile.under("compute")
    assert computing.count("[blocked]") <= 0.01 * computing.total()
    assert computing.share("[waiting for CPU]") == pytest.approx(1 - due["cpu"] / RATE, abs=0.05)


@pytest.fixture
def quarter_of_a_cpu():
    """The file that moves a process into a new cgroup with that limit."""
    need_root()
    v1 = Path("/sys/fs/cgroup/cpu")
    group = (v1 if v1.is_dir() else v1.parent) / f"pyebpf-test-{os.getpid()}"
    group.mkdir()
    try:
        limit = group / ("cpu.cfs_quota_us" if v1.is_dir() else "cpu.max")
        if not limit.exists():
            skip("the cpu controller is not enabled")
        limit.write_text("25000")
        yield group / "cgroup.procs"
    finally:
        group.rmdir()


def test_throttling_shows_as_waiting_for_a_cpu(python, quarter_of_a_cpu):
    command = ("sh", "-c", 'echo $$ > "$0" && exec "$@"', quarter_of_a_cpu, python, program("waiting/mix.py"))
    profile = record("-r", RATE, "--idle", "--", *command, 1, 1, 0, 0, backend="bpf", input="\n\n")
    assert profile.under("compute").share("[waiting for CPU]") > 0.7
    assert profile.under("compute").count("[blocked]") == 0


@pytest.mark.parametrize("kind", ["thread", "process"])
def test_workers_that_live_less_than_a_tick_or_a_drain_still_count(python, kind):
    rate = 200
    options = ("-s", "-r", rate, "--idle", "--", python, program("waiting/brief.py"), kind)
    profile = record(*options, backend="bpf")
    assert profile.count("nap") == pytest.approx(float(profile.stdout) * rate, rel=0.2)


@pytest.mark.kernel
@each_version()
def test_gil_mode_counts_only_the_holder(python, backend):
    """With no GIL, a thread that computes in C is detached in the same way."""
    profile, _ = profile_of(python, "contention.py", "hog", "packer", mode="gil", backend=backend)
    # The main thread also holds the GIL while it sets up, which under emulation is a good part of the time.
    assert profile.count("hog") > 4 * (profile.total() - profile.count("<module>"))
    assert profile.count("packer") <= 0.02 * profile.total()


def waiter_and_holder(stack):
    at = stack.names.index("[GIL held by]")
    return stack.names[:at], stack.names[at + 1 :]


@each_version(since="3.7")
@pytest.mark.parametrize("holder", ["hog", pytest.param("stuck", marks=pytest.mark.kernel)])
def test_gil_wait_blames_the_holder(python, holder, backend):
    profile, due = profile_of(python, "contention.py", holder, mode="gil-wait", backend=backend)
    if python.free_threaded:
        assert not profile
        return
    waiters = {name for stack in profile for name in waiter_and_holder(stack)[0]}
    assert not waiters & {"sleeper", "locked_out"}
    victim = profile.where(lambda stack: "victim" in waiter_and_holder(stack)[0])
    blamed = victim.where(lambda stack: holder in waiter_and_holder(stack)[1])
    assert blamed.total() >= 0.95 * victim.total()
    # The victim waits all the time, but on a busy machine the GIL is often on its way between the two.
    assert 0.3 * due[holder] < blamed.total() < 1.02 * due[holder]


@each_version(until="3.6")
def test_gil_wait_is_refused_before_3_7(python):
    with start(python, program("spin.py")) as target:
        result = pyebpf(
            "record", "--backend", "bpf", "--mode", "gil-wait", "-o", "-", "-p", target.pid, status=1
        )
    assert "3.7 or later" in result.stderr


@pytest.mark.kernel
@each_version()
def test_exception_mode_keeps_only_handlers(python, backend):
    with start(python, program("waiting/handling.py")) as target:
        profile = sample(target.pid, 150, "--mode", "exception", backend=backend)
    assert profile.share("fail") >= (1 if backend == "bpf" else 0.97)
    assert profile.count("handling") and profile.count("generator")


@each_version(since="3.7")
def test_time_in_the_collector_is_marked(python, backend):
    with start(python, program("waiting/handling.py")) as target:
        profile = sample(target.pid, lambda so_far: so_far.count("collect") > 50, backend=backend)
    assert profile.under("collect").share("[gc]") > 0.9
    assert profile.under("calm").share("[gc]") < 0.05
