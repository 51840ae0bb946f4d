"""Runs the stack tests with an arm64 pyebpf, kernel and interpreters."""

import re

from harness import PYEBPF, ROOT, conda_env
from harness.arm64 import system
from harness.guest import Guest

# Debian's own 3.11 is in the system already.
FETCHED = {"3.14": "python=3.14"}


def test_stacks():
    prefixes = [
        conda_env(f"linux-aarch64-python-{v}", spec, platform="linux-aarch64") for v, spec in FETCHED.items()
    ]
    env = {
        "PATH": ":".join(["/usr/bin", "/bin", *(f"{prefix}/bin" for prefix in prefixes)]),
        "PYEBPF": PYEBPF.parent / "arm64/pyebpf",
        "STRICT": 1,
        "TIMEOUT_SCALE": 5,
    }
    tests = (
        "-q",
        "-k",
        "chains or late_threads",
        f"--pythons=3.11,{','.join(FETCHED)}",
        ROOT / "tests/e2e/test_stacks.py",
    )
    result = Guest("6.1", "arm64", cpus=1, root=system()).run("python3", "-m", "pytest", *tests, env=env)
    assert result.returncode == 0, result.stdout
    assert re.search(r"\b\d+ passed", result.stdout)
