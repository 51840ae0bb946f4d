"""What is shown plus what is counted as lost adds up to what the kernel's clocks say, also within a bound."""

import os
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from harness import (
    each_version,
    need_bpf,
    parse_raw,
    program,
    pyebpf,
    record,
    recording,
    start,
    statistical,
    wait_until,
)
from harness.waiting import (
    RATE,
    losses_of,
    profile_phases,
    run_phases,
    shown_and_lost,
    speed_of,
    start_c_threads,
)

# A sample can fall either side of the start of each phase, so counts of a few hundred are this close.
CLOSE = 0.1
THINNING = "with larger weights"
# For ledger.py. A poller that waits for a CPU misses milliseconds at a time, which blurs each phase's ends.
DISTINCT_PHASES = {"bpf": (0.6, 1), "user": (1.5, 5)}


@pytest.mark.parametrize("mode", ["cpu", "gil"])
def test_cpu_time_adds_up_to_the_process_clock(python, backend, mode):
    """One thread at a time runs, in Python, so nearly all of its time is with the GIL."""
    seconds = 0.5 if backend == "bpf" else 1  # Polling's total strays by about 5 ms.
    with (
        start(python, program("waiting/ledger.py"), seconds) as target,
        recording("-p", target.pid, "-r", 4 * RATE, "--mode", mode, backend=backend) as recorder,
    ):
        before = target.cpu_seconds()
        run_phases(target)
        due = (target.cpu_seconds() - before) * 4 * RATE
        profile = recorder.stop()
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(due, rel=0.05)


def test_exception_time_adds_up_to_the_handlers_cpu_time(python, backend):
    profile, due = profile_phases(
        python, "ledger.py", *DISTINCT_PHASES[backend], mode="exception", backend=backend, rate=4 * RATE
    )
    with statistical():
        assert profile.total() < (1 + CLOSE) * due["handler cpu"]
        assert shown_and_lost(profile) > (1 - CLOSE) * due["handler cpu"]


def test_wall_time_adds_up_with_threads_that_come_and_go(python, backend):
    profile, due = profile_phases(python, "ledger.py", 1, mode="wall", backend=backend)
    assert "wait_missed" not in losses_of(profile)
    shown = profile.count("work") + profile.count("errand")
    lost = shown_and_lost(profile) - profile.total() + profile.count("[unknown]")
    with statistical():
        assert shown < 1.03 * (due["work"] + due["errand"])
        assert shown + lost > 0.97 * (due["work"] + due["errand"])


def test_a_thread_that_ends_while_sampling_stops_is_counted_once(python):
    with (
        start(python, program("waiting/leavers.py")) as target,
        recording("-p", target.pid, "-r", RATE, "-t", "--mode", "wall", backend="bpf") as recorder,
    ):
        target.send()
        target.expect("started")
        time.sleep(0.5)
        target.send()
        time.sleep(0.01)
        profile = recorder.stop()
    by_thread = Counter()
    for stack, count in profile.items():
        by_thread[int(re.match(r"thread \((\d+)\)", stack[0].name)[1])] += count
    main = by_thread.pop(target.pid)
    assert len(by_thread) == 500
    assert max(by_thread.values()) < 1.5 * main, "none lived longer than the main thread"


def test_one_run_gives_each_mode_its_own_time(python, backend, tmp_path):
    path, rate = tmp_path / "all.pb.gz", 4 * RATE
    with start(python, program("waiting/ledger.py"), *DISTINCT_PHASES[backend]) as target:
        options = ("-p", target.pid, "-r", rate, "--mode", "cpu,wall,gil,exception")
        with recording(*options, "-f", "pprof", backend=backend) as recorder:
            due = run_phases(target, rate)
            recorder.signal(signal.SIGINT)
            recorder.finish()
            shutil.copy(recorder.path, path)
    cpu, wall, gil, exception = (
        parse_raw(pyebpf("report", path, "--mode", mode, "-f", "raw", "-o", "-").stdout)
        for mode in ("cpu", "wall", "gil", "exception")
    )
    assert not {"[blocked]", "[waiting for CPU]"} & (cpu.names | gil.names | exception.names)
    # Polling can miss part of a brief thread. The tests above show that it then counts as lost.
    busy = ("handler", "calm", "errand") if backend == "bpf" else ("handler", "calm")
    with statistical():
        assert 0 < wall.count("errand") < (1 + CLOSE) * due["errand"]
        for phase in busy:
            assert cpu.count(phase) == pytest.approx(due[f"{phase} cpu"], rel=CLOSE), phase
            assert gil.count(phase) == pytest.approx(due[f"{phase} cpu"], rel=CLOSE), phase
        for phase in (*busy, "nap"):
            assert wall.count(phase) == pytest.approx(due[phase], rel=CLOSE), phase
        assert exception.total() == pytest.approx(due["handler cpu"], rel=CLOSE)


@each_version("2.7", "3.8", "3.13")
def test_shutdown_is_counted(python, backend):
    with (
        start(python, program("waiting/shutdown.py")) as target,
        recording("-p", target.pid, "-r", 4 * RATE, backend=backend) as recorder,
    ):
        before = target.cpu_seconds()
        target.send()
        usage = os.wait4(target.pid, 0)[2]
        profile = recorder.profile()
    due = (usage.ru_utime + usage.ru_stime - before) * 4 * RATE
    assert "[initializing]" not in profile.names
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(due, rel=CLOSE)
        assert profile.count("[finalizing]") > 0.9 * (profile.total() - profile.count("<module>")) > 0


def test_start_up_is_counted(python, backend, tmp_path):
    """No frame exists yet while the interpreter compiles the script."""
    script = tmp_path / "long.py"
    script.write_text(
        "import os, time; print(time.process_time(), flush=True); os._exit(0)\n" + "x = [1, x]\n" * 30000
    )
    profile = record("-r", 4 * RATE, "--", python, "-S", script, backend=backend)
    with statistical():
        assert profile.count("[initializing]") == pytest.approx(
            float(profile.stdout) * 4 * RATE, rel=2 * CLOSE
        )


def profile_while_continued(target, *options, backend):
    """Lets a target that never rests run for a moment. Gives the profile, and the CPU time that it used."""
    target.signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    with recording("-p", target.pid, *options, backend=backend) as recorder:
        before = target.cpu_seconds()
        target.signal(signal.SIGCONT)
        wait_until(lambda: target.cpu_seconds() > before + 0.5)
        target.signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        return recorder.stop(), target.cpu_seconds() - before


def test_the_cpu_time_of_threads_without_python_is_counted(python, backend, tmp_path):
    with start_c_threads(python, tmp_path, 2) as target:
        profile, used = profile_while_continued(target, "-r", 4 * RATE, backend=backend)
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(used * 4 * RATE, rel=CLOSE)
        assert backend != "bpf" or profile.share("[no Python frame]") > 0.99


def test_cpu_time_adds_up_when_it_is_sampled_more_thinly(python, backend):
    """The thread never sleeps, since the kernel's clock also charges a thread for waking its CPU."""
    with start(python, program("stacks/deep.py"), 500) as target:
        profile, used = profile_while_continued(
            target, "-r", 4 * RATE, "--max-overhead", 0.2, backend=backend
        )
    assert profile.stderr.count(THINNING) == 1
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(used * 4 * RATE, rel=CLOSE)


def test_wall_time_adds_up_when_it_is_sampled_more_thinly(python, backend):
    # More threads would queue for the GIL. BPF picks few of such long waits, so its sum would be noisy.
    threads, default_rate = 20 if backend == "bpf" else 200, 100
    with (
        start(python, program("waiting/deep_threads.py"), threads, 500) as target,
        recording("-p", target.pid, "--mode", "wall", backend=backend) as recorder,
    ):
        _, seconds = speed_of(target, 1.5)
        profile = recorder.stop()
    assert profile.stderr.count(THINNING) == 1
    phase = "measured"
    if backend == "user":
        # It reads all the threads together, only about once a second, which cannot time a phase this short.
        phase, seconds = "descend", float(re.findall(r"samples in ([0-9.]+) s", profile.stderr)[-1])
    with statistical():
        assert profile.count(phase) == pytest.approx(threads * seconds * default_rate, rel=CLOSE)


def test_waits_that_a_walk_prolongs_add_up_when_they_are_thinned(python):
    """The main thread sleeps throughout, so its ticks are the time that passed."""
    need_bpf()
    with start(python, program("waiting/ping_pong.py")) as target:
        options = ("--mode", "wall", "-t", "-r", RATE, "--max-overhead", 1, "-d", 1.5)
        profile = record("-p", target.pid, *options, backend="bpf")
    assert profile.stderr.count(THINNING) == 1
    passed = profile.where(lambda stack: "MainThread" in stack[0].name).total()
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(3 * passed, rel=CLOSE)


def test_a_rate_that_is_given_lifts_the_bound(python, backend):
    with start(python, program("waiting/deep_threads.py"), 200, 500) as target:
        profile = record("-p", target.pid, "--mode", "wall", "-r", 100, "-d", 0.3, backend=backend)
    assert THINNING not in profile.stderr


def test_gil_waits_add_up_to_the_time_that_it_was_held(python, backend):
    victims = 10
    profile, due = profile_phases(
        python, "contention.py", "stuck", 0.4, victims, mode="gil-wait", backend=backend
    )
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(victims * due["stuck"], rel=CLOSE)


def test_gil_waits_add_up_when_they_are_sampled_more_thinly(python):
    victims, options = 100, ("-r", RATE, "--mode", "gil-wait", "--max-overhead", 3)
    with (
        start(python, program("waiting/contention.py"), "stuck", 1.5, victims) as target,
        recording("-p", target.pid, *options, backend="bpf") as recorder,
    ):
        due = run_phases(target)
        profile = recorder.stop()
    assert profile.stderr.count(THINNING) == 1
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(victims * due["stuck"], rel=CLOSE)


@pytest.mark.parametrize("holder", ["hog", "stuck"])
def test_waits_add_up_when_the_ring_buffer_is_full(python, holder):
    """Each victim wakes 200 times a second to ask for the GIL, and nothing reads the records of that."""
    victims = 100
    with (
        start(python, program("waiting/contention.py"), holder, 1, victims) as target,
        recording("-p", target.pid, "-r", RATE, "--mode", "gil-wait", backend="bpf") as recorder,
    ):
        recorder.signal(signal.SIGSTOP)
        due = run_phases(target)
        recorder.signal(signal.SIGCONT)
        profile = recorder.stop()
    assert losses_of(profile)["buffer_full"] > 0.1 * profile.total()
    with statistical():
        assert shown_and_lost(profile) == pytest.approx(victims * due[holder], rel=CLOSE)
