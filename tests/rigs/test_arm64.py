"""Runs the tests of Python, native and kernel stacks with an arm64 pyebpf, kernel and interpreters."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DEFAULT_VERSION, PYEBPF, ROOT, conda_env
from harness.arm64 import system
from harness.guest import Guest, check_pytest_run
from harness.native import build_chains

# Debian's own 3.11 is in the system already.
FETCHED = (DEFAULT_VERSION, "3.14")
# For each file of tests: a kernel, and which tests to run.
SUITES = {
    "test_stacks.py": (
        "6.1",
        "chains or lines_and_names or (bpf and (late_threads or dead_function or 8192))",
    ),
    "test_native.py": (
        "6.12",
        "alternate or own_root or unusual or vdso or no_python_state or kernel_frames",
    ),
}


def run_tests(file, env):
    kernel, choice = SUITES[file]
    tests = (
        "-q",
        "--durations=3",
        "-k",
        choice,
        f"--pythons=3.11,{','.join(FETCHED)}",
        ROOT / "tests/e2e" / file,
    )
    return Guest(kernel, "arm64", cpus=1, root=system()).run("python3", "-m", "pytest", *tests, env=env)


@pytest.fixture(scope="module")
def runs():
    """The guests, side by side."""
    prefixes = [
        conda_env(f"linux-aarch64-python-{v}", f"python={v}", platform="linux-aarch64") for v in FETCHED
    ]
    built = PYEBPF.parent / "arm64"
    env = {
        "CHAINS_LIBRARY": build_chains(built / "libchains.so", "-g", compiler="aarch64-linux-gnu-gcc"),
        "PATH": ":".join(["/usr/bin", "/bin", *(f"{prefix}/bin" for prefix in prefixes)]),
        "PYEBPF": built / "pyebpf",
        "STRICT": 1,
        "TIMEOUT_SCALE": 5,
    }
    with ThreadPoolExecutor() as pool:
        yield {file: pool.submit(run_tests, file, env) for file in SUITES}


@pytest.mark.parametrize("file", SUITES)
def test_on_arm64(runs, file):
    check_pytest_run(runs[file].result())
