"""Fixtures for every folder of tests. The rest is in the `harness` package."""

import os
import signal

import pytest

import harness


def pytest_addoption(parser):
    parser.addoption("--pythons", help="of the tests that take a version, run only these: 3.10,3.14t")
    parser.addoption("--backends", help="of the tests that take a backend, run only these: bpf,user")


def pytest_configure():
    """A shell's `&` and nohup ignore these, and so would every program that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item, name):
        wanted = config.getoption(f"{name}s")
        value = item.callspec.params.get(name) if hasattr(item, "callspec") else None
        return not wanted or value is None or value in wanted.split(",")

    items[:] = [item for item in items if is_wanted(item, "python") and is_wanted(item, "backend")]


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
