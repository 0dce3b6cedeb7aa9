# SPDX-License-Identifier: GPL-2.0-only
"""Debian's kernel packages, fetched with apt state of our own."""

import re
import shutil
from pathlib import Path

from host import LabError
from local import call


class Archive:
    """Installs nothing, and leaves the machine's apt sources alone."""

    def __init__(self, root: Path, suite: str | None = None) -> None:
        self.root = root
        self.folder = root / "packages"
        shutil.rmtree(root, ignore_errors=True)
        (self.folder / "lists/partial").mkdir(parents=True)
        settings = [f"Dir::State::Lists={self.folder}/lists",
                    f"Dir::Cache={self.folder}", "APT::Sandbox::User=root"]
        self.options = ["-q", *(f"-o{setting}" for setting in settings)]
        call("apt-get", *self.options, "update")
        if suite:
            self.change_to(suite)

    def change_to(self, suite: str) -> None:
        mirrors = call("apt-get", *self.options, "indextargets", "--format",
                       "$(REPO_URI)", "Origin: Debian", "Codename: bookworm")
        if not mirrors:
            raise LabError("apt's sources name no mirror of Debian 12")
        sources = self.folder / "sources.list"
        sources.write_text(
            "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
            f"{mirrors.split()[0]} {suite} main\n")
        self.options += [f"-oDir::Etc::SourceList={sources}",
                         "-oDir::Etc::SourceParts=-",
                         "-oDir::State::status=/dev/null"]
        call("apt-get", *self.options, "update")

    def current(self, metapackage: str, pattern: str) -> str:
        """Old versions leave the archive, so ask for today's."""
        depends = call("apt-cache", *self.options, "depends", metapackage)
        match = re.search(f"Depends: {pattern}", depends)
        if not match:
            raise LabError(f"apt offers no {metapackage}: add Debian's "
                           "bookworm-security suite to its sources")
        return match[1]

    def download(self, *packages: str) -> list[Path]:
        call("apt-get", *self.options, "download", *packages, cwd=self.folder)
        return list(self.folder.glob("*.deb"))

    def unpack(self, *packages: str) -> None:
        for package in self.download(*packages):
            call("dpkg-deb", "-x", package, self.root)
        shutil.rmtree(self.folder)

    def extract_source(self, series: str, *parts: str) -> None:
        """Those parts of an unpacked linux-source, or else all of it."""
        tarball = self.root / f"usr/src/linux-source-{series}.tar.xz"
        (self.root / "source").mkdir()
        call("tar", "-Ixz -T0", "-xf", tarball, "-C", self.root / "source",
             "--strip-components=1",
             *(f"linux-source-{series}/{part}" for part in parts))
        tarball.unlink()
