"""Every stack is one that the program really had."""

import json
import os
import re
from itertools import pairwise
from pathlib import Path

import pytest

from harness import (
    FAST_RATE,
    Profile,
    assert_all,
    each_version,
    program,
    recording,
    run,
    sample,
    skip,
    start,
    statistical,
    wait_until,
)

CHAINS = {"<module>": {"main"}, "main": {"a1", "b1"}, "a1": {"a2"}, "a2": {"a3"}, "b1": {"b2"}, "b2": {"b3"}}


def start_program(python, name, *arguments, **options):
    return start(python, program(f"stacks/{name}.py"), *arguments, **options)


def follows(calls):
    def is_right(stack):
        names = [name.rpartition(".")[2] for name in stack.names]
        return names[0] == "<module>" and all(
            callee in calls.get(caller, ()) for caller, callee in pairwise(names)
        )

    return is_right


def on_cpu(index):
    cpus = sorted(os.sched_getaffinity(0))
    return lambda: os.sched_setaffinity(0, [cpus[index]])


def sample_chains(python, backend, *arguments, **options):
    # One late sample of the userspace backend can count for ten.
    enough = 500 if backend == "bpf" or "--blocking" in arguments else 1500
    with start_program(python, "chains", preexec_fn=on_cpu(0), **options) as target:
        profile = sample(target.pid, enough, *arguments, backend=backend, preexec_fn=on_cpu(-1))
    assert {"a2", "b2"} <= profile.names
    return profile


def check_lines(python, backend, **options):
    def callers(stack):
        return tuple((frame.name, frame.line) for frame in stack[: stack.names.index("hold")])

    def has_all(profile):
        return profile.total() >= 400 and expected <= set(map(callers, profile.under("hold")))

    with start_program(python, "lines", **options) as target:
        expected = {tuple(map(tuple, stack)) for stack in json.loads(target.greeting)}
        profile = sample(target.pid, has_all, backend=backend).under("hold")
    assert len(expected) >= 16
    assert_all(profile, lambda stack: callers(stack) in expected, exact=backend == "bpf")
    assert expected <= set(map(callers, profile))


@pytest.mark.kernel
@each_version()
def test_chains_are_never_mixed(python, backend):
    assert_all(sample_chains(python, backend), follows(CHAINS), exact=backend == "bpf")


@each_version("2.7", "3.10", "3.11", "3.12", "3.14t", "3.15")
def test_blocking_makes_the_userspace_backend_exact(python):
    assert_all(sample_chains(python, "user", "--blocking"), follows(CHAINS), exact=True)


@each_version(since="3.10")
def test_calls_through_c_add_no_frames(python, backend):
    calls = {
        "<module>": {"main"},
        "main": {"sort", "transform", "instantiate"},
        "sort": {"key"},
        "transform": {"double"},
        "instantiate": {"__init__"},
    }
    leaves = {"key", "double", "Point.__init__" if python.at_least("3.11") else "__init__"}
    with start_program(python, "through_c") as target:
        profile = sample(
            target.pid, lambda seen: seen.total() >= 400 and leaves <= seen.names, backend=backend
        )
    assert_all(profile, follows(calls), exact=backend == "bpf")


@each_version("3.11", "3.12", "3.13")
def test_half_made_frames_are_not_named(python, backend):
    with start_program(python, "lambdas") as target:
        profile = sample(target.pid, 1500, backend=backend, rate=FAST_RATE * 2)
    assert "main.<locals>.<lambda>" in profile.names
    assert_all(profile, follows({"<module>": {"main"}, "main": {"<lambda>"}}), exact=backend == "bpf")


def check_short_lived(python, backend, changes):
    def is_right(stack):
        caller, work = stack[-2:]
        name, file, line = map(int, caller.name.split("_")[1:])
        return work in ((f"work_{name}", f"file_{file}.py", 2 + line), (f"work_{name}", f"file_{file}.py", 1))

    def in_work(profile):
        return profile.where(
            lambda stack: any(name.startswith("expect_") for name in stack.without_gc().names[:-1])
        )

    # One late sample of the userspace backend can count for ten.
    enough = 200 if backend == "bpf" else 1000
    with start_program(python, "short_lived", changes) as target:
        profile = sample(target.pid, lambda profile: in_work(profile).total() >= enough, backend=backend)
    assert_all(in_work(profile), is_right, exact=backend == "bpf")


@pytest.mark.kernel
@each_version()
def test_a_dead_function_is_never_named(python, backend):
    check_short_lived(python, backend, "together")


@each_version("2.7", "3.10", "3.11", "3.12")
def test_functions_that_differ_only_in_name_file_or_lines_are_told_apart(python, backend):
    check_short_lived(python, backend, "one at a time")


@each_version("3.11")
def test_a_dead_function_is_never_named_for_its_version(python, backend):
    check_short_lived(python, backend, "specialised")


@each_version("2.7", "3.9", "3.10", "3.12", "3.14t")
def test_the_last_line_of_a_huge_function(python, backend):
    with start_program(python, "long_function") as target:
        profile = sample(target.pid, 50, backend=backend)
    assert {stack[1:] for stack in profile} == {(("long", "long.py", 20000),)}


@each_version()
def test_lines_and_names_are_those_that_python_reports(python, backend):
    check_lines(python, backend)


@each_version("3.14", "3.15")
def test_the_jit(python, backend):
    """Compiled code seldom stores its place, which is how the userspace backend tells a returned frame."""
    env = {"PYTHON_JIT": 1}
    if run(python, "-c", "import sys; print(sys._jit.is_enabled())", env=env).stdout != "True\n":
        skip(f"{python} was built without the JIT")
    assert_all(sample_chains(python, backend, env=env), follows(CHAINS), exact=backend == "bpf", percent=5)
    check_lines(python, backend, env=env)


@pytest.mark.kernel
@each_version()
def test_late_threads_in_one_function_each_have_their_name_and_line(python, backend):
    def own_line(stack):
        label = re.fullmatch(r"thread \((\d+)\): line-(\d)", stack[0].name)
        return int(label[2]) if label and label[1] in os.listdir(f"/proc/{target.pid}/task") else 0

    def is_in_place(stack):
        return stack[-1] == ("work", "work.py", own_line(stack))

    def all_are_busy(profile):
        return len({stack[0] for stack, count in profile.where(is_in_place).items() if count >= 10}) == 4

    with (
        start_program(python, "late_threads") as target,
        recording("-p", target.pid, "-t", "-r", FAST_RATE, backend=backend) as recorder,
    ):
        target.send()
        early = wait_until(lambda: all_are_busy(so_far := recorder.snapshot()) and so_far)
        profile = recorder.gather(lambda so_far: all_are_busy(Profile(so_far - early))).under("work")
        assert all(map(is_in_place, profile - early)), profile
        # Before that, a thread can be held up in the lines above its own, or be read just before its name.
        assert all(stack[-1].line <= own_line(stack) for stack in profile if ": " in stack[0].name), profile
    with statistical():  # One thread runs at a time, and a name is due within about a second.
        assert profile.where(lambda stack: ": " not in stack[0].name).total() < FAST_RATE


def test_a_pause_does_not_move_a_pools_work_to_where_it_waits(python):
    with (
        start_program(python, "busy_pool", 16) as target,
        recording("-p", target.pid, "--blocking", "-r", FAST_RATE, backend="user") as recorder,
    ):
        profile = recorder.gather(500)
    with statistical():
        assert profile.under("serve").share("work") > 0.9


def test_threads_that_take_turns_keep_their_names(python, backend):
    with (
        start_program(python, "busy_pool", 300) as target,
        recording("-p", target.pid, "-t", "-r", FAST_RATE, backend=backend) as recorder,
    ):
        profile = recorder.gather(8000).under("work")
    with statistical():
        assert len({stack[0] for stack in profile}) > 100
    assert_all(profile, lambda stack: re.fullmatch(r"thread \(\d+\): worker-\d+", stack[0].name), exact=True)


@pytest.mark.kernel
@each_version("2.7", "3.10", "3.11", "3.12", "3.13", "3.14t", "3.15")
def test_8192_frames_are_whole(python, backend):
    with start_program(python, "deep", 8192) as target:
        profile = sample(target.pid, 3, backend=backend, rate=FAST_RATE // 20)
    assert {stack.names for stack in profile.under("spin")} == {("root", *("even", "odd") * 4095, "spin")}


@pytest.mark.kernel
@each_version("3.10", "3.12", "3.15")
def test_deep_stacks_that_share_only_part_of_their_root(python):
    def at_leaf(profile):
        return profile.where(lambda stack: stack[-1].name.startswith("leaf_"))

    def is_right(stack):
        stretches = re.findall(r"_([ab])(\d+)", stack[-1].name)
        return stack.names[:-1] == (
            "<module>",
            "main",
            *"".join(step * int(count) for step, count in stretches),
        )

    with start_program(python, "shifting") as target:
        profile = sample(target.pid, lambda profile: at_leaf(profile).total() >= 200, backend="bpf")
    assert_all(at_leaf(profile), is_right, exact=True)


@each_version("3.10", "3.12")
def test_deeper_stacks_lose_their_root_and_say_so(python, backend):
    with start_program(python, "deep", 20000) as target:
        profile = sample(target.pid, 3, backend=backend, rate=FAST_RATE // 20)
    stacks = {stack.names for stack in profile.under("spin")}
    for names in stacks:
        assert names[1:] == (*("even", "odd") * 10000, "spin")[1 - len(names) :]
    # A walk this long now and then meets a page that the kernel is moving, and ends there.
    (whole,) = (names for names in stacks if names[0] != "[unknown]")
    assert whole[0] == "[truncated]" and len(whole) > 8192
    assert "truncated" in profile.stderr


def is_in_memory(pid, address):
    with Path(f"/proc/{pid}/pagemap").open("rb", buffering=0) as pagemap:
        pagemap.seek(address // os.sysconf("SC_PAGESIZE") * 8)
        return bool(int.from_bytes(pagemap.read(8), "little") >> 63)


@pytest.mark.kernel
@each_version("2.7", "3.10", "3.11", "3.12", "3.15")
def test_code_that_is_paged_out_in_a_forked_child(python, backend):
    with start_program(python, "paged_out") as target:
        child, name, *addresses = target.greeting.split()
        assert not any(is_in_memory(child, int(address)) for address in addresses)
        profile = sample(child, 50, backend=backend)
    assert {stack.names for stack in profile} == {("<module>", name, "spin")}
    assert {stack[1] for stack in profile} == {(name, name + "_" * 100 + ".py", 1)}
