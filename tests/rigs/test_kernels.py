"""Runs the end-to-end tests marked `kernel` on each supported series, whose verifiers differ."""

import re
import sys

import pytest

from harness import ROOT, find_python
from harness.guest import KERNEL_SUITES, Guest

# One interpreter for each way of walking the stack, since an emulated test takes seconds.
PYTHONS = {"5.10": ("3.10", "3.12", "3.14t"), "6.1": ("2.7", "3.12"), "6.12": ("3.12", "3.15")}


@pytest.mark.parametrize("kernel", KERNEL_SUITES)
def test_the_bpf_backend(kernel):
    pythons = ",".join(find_python(version).version for version in PYTHONS[kernel])
    tests = ("-q", "-m", "kernel", "--backends=bpf", f"--pythons={pythons}", ROOT / "tests/e2e")
    result = Guest(kernel).run(sys.executable, "-m", "pytest", *tests, env={"STRICT": 1, "TIMEOUT_SCALE": 5})
    assert result.returncode == 0, result.stdout
    assert re.search(r"\b\d+ passed", result.stdout)
