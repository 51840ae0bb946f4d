"""Every interpreter is sampled, and a thread that is inside several shows one stack."""

import contextlib
import re

import pytest

from harness import each_version, program, recording, run, start, tool, versions

SETUPS = [(version, "shared") for version in versions()] + [(version, "own") for version in versions("3.12")]
# The first and last of each way to tell whose a state is, and in which order states were entered.
FEWER = [("2.7", "shared"), ("3.9", "shared"), ("3.10", "shared"), ("3.11", "shared")]
FEWER += [("3.12", "own"), ("3.13", "shared"), ("3.14t", "own"), ("3.15", "own")]
THREAD_START = re.compile(r"(Thread\.)?(_+bootstrap(_inner)?|run)")


def each_setup(bpf, user):
    cases = [("bpf", *setup) for setup in bpf] + [("user", *setup) for setup in user]
    return pytest.mark.parametrize(("backend", "python", "gil"), cases, indirect=["backend", "python"])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("enter") / "enter.so"
    run(tool("cc"), "-shared", "-fPIC", "-o", path, program("trees/enter.c"))
    return path


@pytest.fixture
def scene(python, backend, request):
    """Starts a scene once sampling has begun, and gives the target and the recording."""

    library = "" if python.at_least("3.8") else request.getfixturevalue("library")

    def begin(name, gil, *options):
        command = (python, program("trees/subinterpreters.py"), name, gil)
        target = stack.enter_context(start(*command, env={"ENTER_LIBRARY": library}))
        recorder = stack.enter_context(recording("-p", target.pid, "-r", 500, *options, backend=backend))
        target.send()
        return target, recorder

    with contextlib.ExitStack() as stack:
        yield begin


def paths_to(leaf, profile):
    """Each way to that function, as one string, without the frames that start a thread."""
    return {
        " ".join(name for name in stack.without_gc().names if not THREAD_START.fullmatch(name))
        for stack in profile.under(leaf)
    }


def has_spun_in(*callers):
    return lambda profile: all(profile.under(caller).count("spin") >= 20 for caller in callers)


@each_setup(bpf=SETUPS, user=FEWER[::2])
def test_a_thread_in_each_interpreter(scene, gil):
    _, recorder = scene("entered", gil)
    assert paths_to("spin", recorder.gather(has_spun_in("entered", "visitor"))) == {
        "<module> entered spin",
        "visitor enter [interpreter 1] <module> spin",
    }


@pytest.mark.kernel
@each_setup(bpf=FEWER, user=FEWER[1::2])
def test_nested(scene, python, gil):
    outer, inner = (2, 1) if python.at_least("3.10") else (1, 2) if python.at_least("3.7") else (1, 1)
    _, recorder = scene("nested", gil)
    assert paths_to("spin", recorder.gather(has_spun_in("nested"))) == {
        f"<module> nested enter [interpreter {outer}] <module> go_deeper "
        f"enter [interpreter {inner}] <module> spin"
    }


# Up to 3.12 such a state keeps its creator's id. Only the kernel knows whose C stack it is on, from 3.10.
@each_setup(bpf=FEWER[2:], user=FEWER[5::2])
def test_run_by_a_thread_that_did_not_create_it(scene, gil):
    _, recorder = scene("borrowed", gil)
    assert paths_to("spin", recorder.gather(has_spun_in("borrowed", "go_deeper"))) == {
        "<module> borrowed spin",
        "go_deeper enter [interpreter 1] <module> spin",
    }


@each_setup(bpf=FEWER[1::2], user=FEWER[::2])
def test_blocked_inside(scene, gil):
    target, recorder = scene("blocked", gil, "--mode", "wall")
    target.expect("blocked")
    profile = recorder.gather(lambda profile: profile.under("block").count("[blocked]") >= 20)
    assert paths_to("block", profile.under("[blocked]")) == {
        "<module> blocked enter [interpreter 1] <module> block [blocked]"
    }


@each_version("3.7", "3.12", "3.13", "3.14", "3.15")
def test_a_new_interpreter_never_shows_a_dead_ones_names(scene, python):
    def numbered(profile):
        return {name for name in profile.names if name.startswith("in_")}

    _, recorder = scene("fleeting", "own" if python.at_least("3.12") else "shared")
    profile = recorder.gather(lambda profile: len(numbered(profile)) >= 8)
    for name in numbered(profile):
        assert paths_to(name, profile) == {
            f"<module> fleeting enter [interpreter {int(name[3:])}] <module> {name}"
        }
