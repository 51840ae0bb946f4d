"""Unpacks Debian packages of any suite and architecture, without installing them or touching apt's state."""

import os
import re
import tempfile
from pathlib import Path

from .machine import cached, skip, tool
from .processes import run

DOWNLOAD_TIMEOUT = 900
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def mirror():
    """DEBIAN_MIRROR, or else the one that this machine uses."""
    if "DEBIAN_MIRROR" in os.environ:
        return os.environ["DEBIAN_MIRROR"]
    listing = run(tool("apt-get"), "indextargets", "--format=$(REPO_URI)", "Label: Debian").stdout.split()
    return listing[0] if listing else skip("apt knows no Debian mirror: set DEBIAN_MIRROR")


class Archive:
    """The architecture "source" stands for the source packages."""

    def __init__(self, suite, architecture):
        self._architecture = architecture
        self._state = cached(f"apt/{suite}-{architecture}", lambda folder: self._create(folder, suite))

    def _create(self, folder, suite):
        self._state = folder
        (folder / "lists" / "partial").mkdir(parents=True)
        kind = "deb-src" if self._architecture == "source" else "deb"
        (folder / "sources.list").write_text(f"{kind} [signed-by={KEYRING}] {mirror()} {suite} main\n")
        self._update()

    def _update(self):
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, *command, **options):
        settings = {
            "Dir::Etc::SourceList": self._state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": self._state / "lists",
            "Dir::State::Status": os.devnull,
            "Dir::Cache": self._state,
            "APT::Architecture": self._architecture,
            "APT::Architectures": self._architecture,
            "Acquire::Languages": "none",
        }
        flags = [f"-o{name}={value}" for name, value in settings.items()]
        return run(*command, *flags, env={"LC_ALL": "C"}, timeout=DOWNLOAD_TIMEOUT, **options)

    def dependency_of(self, package):
        """What a metapackage stands for."""
        return re.search(r"Depends: (\S+)", self._apt("apt-cache", "depends", package).stdout)[1]

    def with_dependencies(self, packages):
        plan = self._apt("apt-get", "install", "--simulate", "--no-install-recommends", *packages).stdout
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages, folder, patterns=()):
        """With `patterns`, only the files that match one."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as downloads:
            if self._apt("apt-get", "download", *packages, cwd=downloads, status=None).returncode != 0:
                self._update()
                self._apt("apt-get", "download", *packages, cwd=downloads)
            for package in Path(downloads).glob("*.deb"):
                script = 'set -o pipefail; dpkg-deb --fsys-tarfile "$0" | tar -x --wildcards "$@"'
                run("bash", "-c", script, package, *patterns, cwd=folder, timeout=DOWNLOAD_TIMEOUT)

    def unpack_source(self, package, folder):
        """Upstream's, without Debian's patches."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as downloads:
            self._update()
            self._apt("apt-get", "source", "--download-only", package, cwd=downloads)
            run("tar", "-xf", min(Path(downloads).glob("*.orig.tar.*")), "--strip-components=1", cwd=folder)
