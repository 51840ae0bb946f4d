"""`import pyebpf`: blocks, labels, notebook cells and the pytest plugin."""

import html
import json
import re
import signal
import zipfile
from pathlib import Path

import pytest

from harness import conda_env, each_version, parse_raw, program, pyebpf, run, start, statistical, wait_until
from harness.installs import wheel

SPIN = """import time
def {}():
    until = time.thread_time() + {}
    while time.thread_time() < until: pass  # spins
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment that puts the wheel's package in any Python's reach. PYEBPF names the program."""
    folder = tmp_path_factory.mktemp("site")
    zipfile.ZipFile(wheel()).extractall(folder)
    return {"PYTHONPATH": folder}


@pytest.fixture(scope="module")
def tools():
    return (
        conda_env("notebook", "python=3.12", "ipykernel", "jupyter_client", "pytest", "pytest-xdist") / "bin"
    )


@pytest.fixture
def use(python, backend, installed, tmp_path):
    return lambda way: run(python, program("package/blocks.py"), way, backend, env=installed, cwd=tmp_path)


@each_version("3.8", "3.14")
def test_only_the_block_is_counted(use, backend, tmp_path):
    result = use("block")
    profile = parse_raw(result.stdout)
    assert result.stderr == ""
    assert not {"outside", "__enter__", "__exit__", "Block.__enter__", "Block.__exit__"} & profile.names
    assert "inside" in (tmp_path / "out.svg").read_text()
    cpu = parse_raw(pyebpf("report", "--mode", "cpu", "-f", "raw", "-o", "-", tmp_path / "out.pyebpf").stdout)
    spent = json.loads((tmp_path / "spent.json").read_text())
    # Beside wall mode, BPF times a thread from switch to switch. The other backend reads its CPU clock.
    on_cpu = spent["inside"]["unqueued"] if backend == "bpf" else 300
    with statistical():
        assert cpu.count("inside") == pytest.approx(on_cpu, rel=0.1)
        assert profile.count("nap") == pytest.approx(spent["nap"]["wall"], rel=0.1)


def test_decorates_functions_and_coroutines(use):
    assert "inside" in parse_raw(use("decorated").stdout).names


@each_version("3.8", "3.14")
def test_labels_need_no_option(use):
    lines = use("labelled").stdout.splitlines()
    for function, step in ("outside", 0), ("inside", 1):
        roots = {tuple(line.split(";")[:2]) for line in lines if f"{function} (" in line}
        assert roots == {("[customer=acme]", f"[step={step}]")}


def test_a_failure_to_save_does_not_replace_the_blocks_exception(use):
    result = use("unsaved")
    assert result.stdout == "passed through\n" and "cannot write" in result.stderr


def test_slowest_samples_what_it_needs(use):
    assert re.search(r"job=long.*nap \(blocks.py", use("slowest").stdout, re.DOTALL)


def test_a_wrong_option_is_raised_before_the_block(python, installed):
    said = run(python, program("package/blocks.py"), "refused", "user", env=installed).stdout
    assert "Did you mean 'wall'?" in said and "the block ran" not in said


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_no_sampler_outlives_a_killed_program(python, backend, installed):
    with start(python, program("package/blocks.py"), "abandoned", backend, env=installed) as target:
        children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
        (sampler,) = (pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "pyebpf\n")
        target.signal(signal.SIGKILL)
        wait_until(lambda: not is_running(sampler))


@pytest.fixture
def kernel(tools, installed, tmp_path):
    variables = installed | {"HOME": tmp_path}
    with start(tools / "python", program("package/drive_kernel.py"), tmp_path / "k", env=variables) as driver:
        yield driver
        driver.finish()


def run_cell(kernel, source):
    kernel.send(json.dumps(source))
    return json.loads(kernel.read_line())


def test_the_magic_shows_the_viewer(kernel):
    run_cell(kernel, "%load_ext pyebpf")
    run_cell(kernel, SPIN.format("work", 0.3))
    answer = run_cell(kernel, "%%pyebpf --mode wall -r 500\nwork()\ntime.sleep(0.1)\nkept = 6 * 7\nkept")
    value, shown = (output["data"] for output in answer["outputs"] if "data" in output)
    assert answer["status"] == "ok" and value["text/plain"] == "42"
    assert "work (Cell In[2]:4)" in shown["text/plain"] and "<module> (Cell In[3]:3)" in shown["text/plain"]
    assert "Thread._bootstrap" not in shown["text/plain"]
    assert shown["text/html"].startswith("<iframe") and "pass  # spins" in html.unescape(shown["text/html"])

    failed = run_cell(kernel, "%%pyebpf\nwork()\n1 / kept / 0")
    assert failed["status"] == "error"
    assert [output["ename"] for output in failed["outputs"] if output.get("traceback")] == [
        "ZeroDivisionError"
    ]


def test_cells_are_named_from_outside(kernel, backend, tmp_path):
    run_cell(kernel, "pass")
    run_cell(kernel, SPIN.format("work", 0.1))
    kernel.send(json.dumps(f"import os\nwhile not os.path.exists('{tmp_path}/stop'): work()"))
    wait_until(lambda: "work (Cell In[2]" in pyebpf("dump", "-p", kernel.greeting).stdout)
    pyebpf("record", "--backend", backend, "-p", kernel.greeting, "-d", 0.5, "-o", tmp_path / "out.pyebpf")
    (tmp_path / "stop").touch()
    page, raw = (
        pyebpf("report", tmp_path / "out.pyebpf", "-f", name, "-o", "-").stdout for name in ("html", "raw")
    )
    assert "<module> (Cell In[3]:2);work (Cell In[2]:4)" in raw and "pass  # spins" in page


def test_the_magic_prints_text_in_a_terminal(tools, installed, tmp_path):
    cells = ["%load_ext pyebpf", "%%pyebpf\n" + SPIN.format("work", 0.3) + "work()"]
    script = f"for cell in {cells!r}: get_ipython().run_cell(cell, store_history=True)"
    shown = run(tools / "ipython", "-c", script, env=installed | {"HOME": tmp_path}).stdout
    assert re.search(r"work \(Cell In\[\d+\]:5\)", shown) and "<iframe" not in shown


TESTS = (
    SPIN.format("test_computes", 0.4)
    + "def test_sleeps():\n    time.sleep(1.5)\ndef test_quick():\n    pass\n"
)


@pytest.mark.parametrize("workers", [0, 2])
def test_pytest_lists_the_slowest_tests(tools, installed, tmp_path, workers):
    (tmp_path / "test_it.py").write_text(TESTS)
    shown = run(tools / "pytest", "-n", workers, "--pyebpf=out.pyebpf", env=installed, cwd=tmp_path).stdout
    slowest = shown.partition("slowest tests")[2]
    assert "3 passed" in shown
    assert "test_sleeps (test_it.py:6)" in slowest and "test_computes (test_it.py:4)" in slowest
    raw = pyebpf("report", tmp_path / "out.pyebpf", "--by", "test", "-f", "raw", "-o", "-").stdout
    assert set(re.findall(r"(\[(?:no )?test[^;]*);.*test_sleeps \(", raw)) == {
        "[test=test_it.py::test_sleeps]"
    }
    with statistical():
        assert slowest.index("::test_sleeps") < slowest.index("::test_computes")


def test_pytest_does_nothing_unless_asked(tools, installed, tmp_path):
    check = "from sys import modules\ndef test_it():\n"
    check += "    assert 'pyebpf._pytest' in modules and 'pyebpf._sampler' not in modules"
    (tmp_path / "test_it.py").write_text(check)
    assert "slowest" not in run(tools / "pytest", env=installed, cwd=tmp_path).stdout
