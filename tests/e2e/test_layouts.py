"""The layout that pyebpf finds in a running interpreter, against that interpreter's own headers."""

import json
import sys
from pathlib import Path

from harness import ROOT, each_version, pyebpf, run, skip, start

sys.path.append(str(ROOT / "scripts/layouts"))
from probe import measure


def offsets_of(python):
    with start(python, "-c", "import sys; print('ready'); sys.stdout.flush(); sys.stdin.read()") as target:
        return json.loads(pyebpf("inspect", "--json", "-p", target.pid).stdout)["offsets"]


@each_version()
def test_offsets_are_those_of_the_headers(python):
    headers = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout.strip())
    if not (headers / "Python.h").exists():
        skip(f"{python} has no headers")
    measured = measure(headers).measured
    expected = {
        name.removeprefix("walk."): value for name, value in measured.items() if name.startswith("walk.")
    }
    assert {name: value for name, value in offsets_of(python).items() if "read_size" not in name} == expected
