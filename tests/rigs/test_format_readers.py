"""Each format, read by the program that it is meant for."""

import json
import re
import tempfile
from collections import Counter

import pytest

from harness import CACHE, conda_tool, parse_raw, program, pyebpf, run, start, tool, wait_until
from harness.formats import HOSTILE, HOSTILE_RAW, SHOP, SHOP_OWN, convert, node_environment, node_tools, saved

GO_PROGRAM = """
package main

import ("os"; "runtime/pprof"; "time")

func step(n int) int { return n*31 + 7 }

func main() {
    pprof.StartCPUProfile(os.Stdout)
    for end, n := time.Now().Add(time.Second/2), 0; time.Now().Before(end); { n = step(n) }
    pprof.StopCPUProfile()
}
"""


def go(*arguments, **options):
    return run(
        tool("go"), *arguments, env={"GOCACHE": CACHE / "go", "GOTOOLCHAIN": "local"}, timeout=300, **options
    )


def pprof_own(path, *options):
    """Samples by leaf function."""
    top = go("tool", "pprof", "-top", "-sample_index=samples", "-nodefraction=0", *options, path).stdout
    rows = re.findall(
        r"^ *(\d+) +\S+% +\S+% +\d+ +\S+%  (.*?)(?: \((?:partial-)?inline\))?$", top, re.MULTILINE
    )
    return {name: int(own) for own, name in rows if own != "0"}


def test_pprof_has_totals_and_labels(tmp_path):
    path = saved(tmp_path, SHOP, "pprof", "--mode", "wall")
    top = go("tool", "pprof", "-top", "-unit=ms", path).stdout
    assert "Type: wall" in top
    assert "100% of 4000ms total" in top
    assert re.search(r" 2500ms +62.50%  <module>", top)
    assert pprof_own(path) == sum(map(Counter, SHOP_OWN.values()), Counter())
    assert pprof_own(path, "-tagfocus=thread=packer") == {"deflate": 150}
    assert pprof_own(path, "-tagfocus=process=mail") == {"tcp_sendmsg": 50}
    assert re.search(r"interpreter: Total 4.0s\n.*\(  100%\): 0", go("tool", "pprof", "-tags", path).stdout)


def test_pprof_keeps_hostile_names(tmp_path):
    names = pprof_own(saved(tmp_path, HOSTILE_RAW, "pprof"))
    assert names == {name: at for at, (name, _) in enumerate(HOSTILE, 1)}


def test_reads_what_go_writes(tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    path = tmp_path / "go.pb.gz"
    path.write_bytes(go("run", tmp_path / "main.go", text=False).stdout)
    own = Counter()
    for stack, count in parse_raw(convert(path.read_bytes(), "raw").decode()).items():
        own[stack[-1].name] += count
    assert own.total() > 0
    assert own == pprof_own(path)


def test_reads_what_py_spy_writes(python, tmp_path):
    path = tmp_path / "py-spy.txt"
    with start(python, program("spin.py")) as target:
        run(conda_tool("py-spy"), "record", "-tsi", "-d1", "-fraw", "-o", path, "-p", target.pid)
    expected = parse_raw(path.read_text())
    assert "spin" in expected.names
    assert parse_raw(convert(path.read_bytes(), "raw").decode()) == expected


def test_devtools_reads_chrometrace(tmp_path):
    result = run(
        "node", node_tools() / "devtools.mjs", saved(tmp_path, SHOP, "chrometrace"), env=node_environment()
    )
    threads = json.loads(result.stdout).items()
    assert {
        thread: {name: time / 10_000 for name, time in own.items() if time} for thread, own in threads
    } == SHOP_OWN


@pytest.fixture
def firefox_profiler():
    """Runs the Firefox Profiler's command. Its socket needs a short path."""
    with tempfile.TemporaryDirectory() as folder:
        environment = node_environment() | {
            "PROFILER_CLI_SESSION_DIR": folder,
            "PROFILER_CLI_NO_SYMBOLICATE": 1,
        }

        def call(*arguments):
            command = node_tools() / "node_modules" / ".bin" / "profiler-cli"
            return run(command, *arguments, env=environment, status=None)

        yield call
        call("stop", "--all")


def firefox_own(call, path):
    call("load", path)  # On a busy machine this gives up waiting for its daemon, which starts all the same.
    wait_until(lambda: call("thread", "list").returncode == 0)
    own = {}
    for thread in json.loads(call("thread", "list", "--json").stdout)["threads"]:
        listing = json.loads(call("thread", "functions", "--thread", thread["threadHandle"], "--json").stdout)
        own[thread["name"]] = {
            row["name"].partition(" (")[0]: row["selfSamples"]
            for row in listing["functions"]
            if row["selfSamples"]
        }
    return own


def test_firefox_profiler_reads_gecko(firefox_profiler, tmp_path):
    assert firefox_own(firefox_profiler, saved(tmp_path, SHOP, "gecko")) == SHOP_OWN


def test_firefox_profiler_finds_every_recorded_sample(firefox_profiler, python, tmp_path):
    path = tmp_path / "run.gecko.json"
    message = pyebpf("record", "--mode", "wall", "-o", path, "--", python, program("phases.py")).stderr
    (own,) = firefox_own(firefox_profiler, path).values()
    assert sum(own.values()) == int(re.search(r"(\d+) samples", message)[1])
