"""Fixtures for every folder of tests. The rest is in the `harness` package."""

import os

import pytest

import harness


@pytest.fixture
def python(request):
    return harness.find_python(getattr(request, "param", harness.DEFAULT_VERSION))


@pytest.fixture(params=harness.BACKENDS)
def backend(request):
    if request.param == "bpf":
        harness.need_bpf()
    return request.param


@pytest.fixture
def namespace():
    with harness.PidNamespace() as created:
        yield created


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("STRICT") == "1":
        report.outcome = "failed"
        report.longrepr = f"STRICT=1 allows no skip: {report.longrepr}"
