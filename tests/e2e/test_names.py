"""The names of threads and files."""

import os

from harness import need_root, program, recording, sample, skip, start, statistical, wait_until

THREADS = program("names/threads.py")


def thread_name(stack):
    return stack[0].name.partition(": ")[2]


def test_threads_that_live_for_20_ms_have_their_names(python, backend):
    with start(python, THREADS, "short") as target:
        profile = sample(target.pid, lambda p: p.count("burn") >= 60, "-t", backend=backend, rate=100)
    jobs = profile.under("burn")
    named = jobs.where(thread_name)
    assert all(thread_name(stack) in stack.names for stack in named), named
    with statistical():
        assert named.total() >= 0.9 * jobs.total(), jobs


def test_a_thread_that_is_renamed_while_blocked(python, backend):
    def has(name):
        return lambda profile: name in map(thread_name, profile)

    with (
        start(python, THREADS, "renamed") as target,
        recording("-p", target.pid, "-t", "--mode", "wall", backend=backend) as recorder,
    ):
        before = wait_until(lambda: has("before")(so_far := recorder.snapshot()) and so_far)
        target.send("after")
        profile = recorder.gather(has("after"))
    assert not has("after")(before)
    late_ticks = profile.where(lambda stack: thread_name(stack) == "before").total() - before.total() / 2
    with statistical():
        assert late_ticks < 150


def test_two_files_never_share_a_short_name(python, tmp_path):
    packages = [f"{kind}_{letter}" for kind in ("plain", "spaced", "zipped") for letter in "ab"]
    scripts = ["script_a", "script_b"]
    with start(python, program("names/same_files.py"), tmp_path) as target:
        profile = sample(target.pid, lambda p: p.names >= {*packages, *scripts}, backend="user")
    files = {frame.name: frame.file for frame in profile.frames}
    assert [files[name] for name in packages] == [f"{name}/tasks.py" for name in packages]
    assert [files[name] for name in scripts] in (
        ["tasks.py", "script_b/tasks.py"],
        ["script_a/tasks.py", "tasks.py"],
    )


def test_sampling_goes_on_when_the_targets_files_hang(python, tmp_path):
    need_root()
    if not os.path.exists("/dev/fuse"):
        skip("the kernel has no FUSE")
    expected = {f"job{number}.py" for number in range(100)}
    with start(python, program("names/hung_folder.py"), tmp_path) as target:
        profile = sample(target.pid, lambda p: {frame.file for frame in p.frames} >= expected, backend="user")
    assert {frame.file for frame in profile.frames} == {*expected, "hung_folder.py"}
