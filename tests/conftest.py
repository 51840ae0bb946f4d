"""Fixtures for every folder of tests. The rest is in the `harness` package."""

import os

import pytest
from _pytest.runner import runtestprotocol

import harness
from harness.processes import restore_signals

FIRST_TRIES = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--pythons", help="of the tests that take a version, run only these: 3.10,3.14t")
    parser.addoption("--backends", help="of the tests that take a backend, run only these: bpf,user")


def pytest_configure():
    restore_signals()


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
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    report.may_be_chance = call.excinfo is not None and call.excinfo.errisinstance(AssertionError)
    if report.skipped and os.environ.get("STRICT") == "1":
        report.outcome = "failed"
        report.longrepr = f"STRICT=1 allows no skip: {report.longrepr}"


def pytest_runtest_protocol(item, nextitem):
    """A stall of a shared host can spoil a count of samples, so SECOND_TRY=1 runs a failed test once more.

    What no stall can explain, a wrong exact stack or a crash, goes through pytest.fail and is final.
    """
    if os.environ.get("SECOND_TRY") != "1":
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if first := next((report for report in reports if report.failed and report.may_be_chance), None):
        item.config.stash.setdefault(FIRST_TRIES, []).append(first)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter, config):
    for report in config.stash.get(FIRST_TRIES, []):
        terminalreporter.write_sep("_", f"needed a second try: {report.nodeid}")
        terminalreporter.write_line(report.longreprtext)
