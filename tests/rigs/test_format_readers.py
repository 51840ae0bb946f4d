"""Each format, read by the program that it is meant for."""

import json
import re
import tempfile
from collections import Counter

import pytest

from harness import CACHE, conda_tool, each_version, parse_raw, program, pyebpf, run, start, tool, wait_until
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


def recorded_by(profiler, command, folder, *options):
    """Has py-spy or Austin record a second of the command. Gives the file and the process ID.

    They attach once it is under way: Austin often takes a Python that it has just launched for no Python.
    """
    one_second = {"py-spy": ("record", "-d1"), "austin": ("-x1", "-i2ms")}[profiler]
    with start(*command) as target:
        run(conda_tool(profiler), *one_second, *options, "-o", folder / profiler, "-p", target.pid)
        return folder / profiler, target.pid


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
    path, _ = recorded_by("py-spy", (python, program("spin.py")), tmp_path, "-tsi", "-fraw")
    expected = parse_raw(path.read_text())
    assert "spin" in expected.names
    assert parse_raw(convert(path.read_bytes(), "raw").decode()) == expected


GO_WAITER = """
package main

import ("os"; "runtime"; "runtime/pprof"; "time")

var kept []byte

func main() {
    runtime.SetBlockProfileRate(1)
    runtime.MemProfileRate = 1
    for i := 0; i < 3; i++ { kept = make([]byte, 4000000) }
    <-time.After(time.Second / 5)
    runtime.GC()
    for _, name := range []string{"block", "heap", "allocs"} {
        file, _ := os.Create(name)
        pprof.Lookup(name).WriteTo(file, 0)
    }
}
"""


def test_go_profiles_keep_their_own_type_and_unit(tmp_path):
    (tmp_path / "main.go").write_text(GO_WAITER)
    go("run", "main.go", cwd=tmp_path)
    for name, title, unit in (
        ("block", "Time blocked", "us"),
        ("heap", "Memory in use", "B"),
        ("allocs", "Memory allocated", "B"),
    ):
        data = (tmp_path / name).read_bytes()
        top = go("tool", "pprof", "-top", f"-unit={unit}", tmp_path / name).stdout
        total = float(re.search(rf"of ([\d.]+){unit} total", top)[1])
        assert parse_raw(convert(data, "raw").decode()).total() == pytest.approx(total, rel=1e-4)
        assert convert(data, "text").decode().splitlines()[1].startswith(title)


def test_reads_py_spys_command_with_line_ends(python, tmp_path):
    source = 'import time\n# note 5\na = "x"; b = 2\nprint("ready", flush=True)\nwhile True: pass\n'
    path, pid = recorded_by("py-spy", (python, "-c", source), tmp_path, "-si", "-fraw")
    profile = parse_raw(convert(path.read_bytes(), "raw").decode())
    command = source.replace("\n", "\\x0a").replace(";", "\\x3b")
    assert {stack.names for stack in profile} == {(f'process {pid}:"{python} -c {command}"', "<module>")}
    assert profile.total() == sum(map(int, re.findall(r"\) (\d+)$", path.read_text(), re.MULTILINE)))


@pytest.mark.parametrize(
    ("options", "title"),
    [
        ((), "Wall-clock time"),
        (("-s",), "CPU time"),
        (("-f",), "Wall-clock time"),
        (("-m",), "Memory allocated"),
    ],
)
def test_reads_what_austin_writes(python, tmp_path, options, title):
    path, _ = recorded_by("austin", (python, program("growing.py")), tmp_path, *options)
    data = path.read_bytes()
    values = [int(value) for value in re.findall(rb"^P.* (-?\d+)\S*$", data, re.MULTILINE)]
    profile = parse_raw(convert(data, "raw").decode())
    assert profile.total() == sum(value for value in values if value > 0) > 0
    assert convert(data, "text").decode().splitlines()[1].startswith(title)
    assert ("<module>", str(program("growing.py")), 16) in profile.frames


@pytest.mark.parametrize(
    ("profiler", "option", "name"),
    [("austin", "-b", "Austin's binary"), ("py-spy", "-fspeedscope", "speedscope JSON")],
)
def test_names_the_formats_of_other_tools_that_it_does_not_read(python, tmp_path, profiler, option, name):
    path, _ = recorded_by(profiler, (python, program("growing.py")), tmp_path, option)
    assert name in pyebpf("report", "-f", "text", path, status=1).stderr


@each_version("3.15")
def test_reads_what_tachyon_writes(python, tmp_path):
    run(
        python, "-m", "profiling.sampling", "run", "--collapsed", "-o", tmp_path / "out", program("phases.py")
    )
    profile = parse_raw(convert((tmp_path / "out").read_bytes(), "raw").decode())
    assert profile.total() == parse_raw((tmp_path / "out").read_text()).total()
    assert ("first", "phases.py", 13) in profile.frames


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
