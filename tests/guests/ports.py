"""Builds the libraries, shell and kernel of a machine for which Debian has only a cross compiler.

The sources are Debian's, and the recipes are in port.sh.
"""

import shutil
from pathlib import Path

from guests.debian import Archive, host_architecture, inside, output
from guests.machines import Machine

HERE = Path(__file__).resolve().parent
TOOLS = (
    "gcc libc6-dev bc bison flex m4 cmake pkgconf perl tar xz-utils bzip2 gzip diffutils".split()
)
SOURCES = "zlib elfutils libevent jansson libbpf libiberty busybox".split()
# Of these only the headers and the account files are used, which suit any architecture.
NEUTRAL = "uthash-dev libsystemd-dev base-passwd".split()
KERNEL_CONFIG = (HERE / "kernel.config").read_text()


class Port:
    def __init__(self, machine: Machine, tools: Path, scratch: Path) -> None:
        self.machine, self.tools, self.scratch = machine, tools, scratch

    def archive(self) -> Archive:
        return Archive(self.scratch, self.machine.suite, host_architecture(), sources=True)

    def build(self, step: str, sources: Path, result: Path) -> None:
        script = ["sh", HERE / "port.sh", step, self.machine.triplet, result]
        output(*inside(self.tools, "env", "-C", sources, "-u", "MAKEFLAGS", *script))

    def make_root(self, root: Path) -> None:
        archive, sources = self.archive(), self.scratch / "sources"
        archive.unpack(NEUTRAL, root, dependencies=False)
        shutil.copytree(
            self.tools / "usr" / self.machine.triplet,
            root / "usr",
            symlinks=True,
            dirs_exist_ok=True,
            ignore=shutil.ignore_patterns("bin", "lib64"),
        )
        sources.mkdir()
        archive.apt("apt-get", "source", "--download-only", *SOURCES, folder=sources)
        self.build("system", sources, root)

    def make_kernel(self, image: Path) -> None:
        sources = self.scratch / "linux"
        self.archive().unpack(["linux-source-6.1"], sources, dependencies=False)
        self.build("kernel", sources / "usr/src", image)
