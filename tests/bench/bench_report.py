"""The time and memory of `pyebpf report` on 100,000 and 1,000,000 lines, each a distinct stack."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from common import ROUNDS, chosen, print_table

from harness import PYEBPF, pyebpf
from harness.formats import distinct_stacks

SIZES = (100_000, 1_000_000)
CONVERSIONS = {
    "raw-to-raw": ("folded", "raw"),
    "raw-to-flamegraph": ("folded", "flamegraph"),
    "raw-to-pprof": ("folded", "pprof"),
    "raw-to-html": ("folded", "html"),
    "pprof-to-text": ("pb.gz", "text"),
}


def cost(path, format):
    """CPU seconds and peak megabytes of one run. A direct child would inherit this process's peak."""
    command = ["time", "--format", "%U %S %M", PYEBPF, "report", "-f", format, "-o", "-", path]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    user, system, kilobytes = map(float, result.stderr.split()[-3:])
    return user + system, kilobytes / 1024


def rows(folder, names):
    for name in names:
        extension, format = CONVERSIONS[name]
        runs = [[cost(folder / f"{size}.{extension}", format) for _ in range(ROUNDS)] for size in SIZES]
        small, large = ([statistics.median(column) for column in zip(*each, strict=True)] for each in runs)
        cells = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (small, large)]
        yield name, *cells, f"{large[0] / small[0]:.1f}", f"{large[1] / small[1]:.1f}"


def main():
    if not (names := chosen(CONVERSIONS)):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in SIZES:
            with open(folder / f"{size}.folded", "w") as file:
                file.writelines(distinct_stacks(size))
            pyebpf("report", "-o", folder / f"{size}.pb.gz", file.name, timeout=600)
        header = ["Conversion", *(f"{size:,} lines" for size in SIZES), "Time ratio", "Memory ratio"]
        print_table("report, on distinct stacks of 12 frames", header, rows(folder, names))


if __name__ == "__main__":
    main()
