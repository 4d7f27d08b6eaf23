"""What a machine is made of, fetched once and cached: tools, a root file system and a kernel.

The emulator and the cross compiler are unpacked from a fixed Debian release, so that they are the
same on every host.
"""

import fcntl
import hashlib
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable

from guests import ports
from guests.debian import Archive, SetupError, host_architecture, inside, output
from guests.machines import SUITE, Machine

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "debugd"

SHELL = "base-files bash dash coreutils findutils grep sed".split()
TOOLS = [*SHELL, *"binutils make mawk libelf1".split()]
EMULATOR = [*SHELL, "cpio", "e2fsprogs"]
GUEST = [
    *SHELL,
    *"base-passwd busybox-static libc-bin util-linux mount procps kmod gdb gdbserver".split(),
    *"libc6-dev libbpf-dev libevent-dev libjansson-dev libcapstone-dev".split(),
    *"libsystemd-dev libdw-dev libiberty-dev libdeflate-dev libseccomp-dev uthash-dev".split(),
    *"libzydis-dev libzycore-dev libzstd-dev liblzma-dev zlib1g-dev".split(),
]
GCC = {"bookworm": 12, "trixie": 14}
DRIVERS = "virtio_pci virtio_blk virtio_console crc32c_generic ext4 9pnet_virtio 9p".split()
CROSS_TOOLS = "gcc g++ ld as ar nm objcopy objdump readelf strip addr2line".split()


class Parts:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.build = CHECKOUT / "build" / machine.name.split("-")[0]
        self.emulator_packages = [*EMULATOR, machine.qemu_package]
        compiler = "g++" if machine.debian == host_architecture() else f"g++-{machine.triplet}"
        self.tool_packages = [*TOOLS, compiler.replace("_", "-")]
        self.guest_packages = [*GUEST, f"libstdc++-{GCC[machine.suite]}-dev", *machine.packages]
        self.is_port = not machine.flavour
        if self.is_port:
            self.tool_packages += ports.TOOLS
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{machine.debian}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                self.scratch = Path(scratch)
                self.emulator = self.cached("emulator", self.emulator_packages, self.make_emulator)
                self.tools = self.cached("tools", self.tool_packages, self.make_tools)
                self.port = ports.Port(machine, self.tools, self.scratch)
                recipe = ports.SOURCES if self.is_port else self.guest_packages
                self.system = self.cached("system", recipe, self.make_system)
                recipe = [machine.kernel_suite, self.tools.name, *DRIVERS, *machine.module.split()]
                if self.is_port:
                    self.kernel = self.cached("kernel", [ports.KERNEL_CONFIG], self.build_kernel)
                else:
                    self.kernel = self.cached("kernel", recipe, self.make_kernel)
            self.write_wrappers()

    def cached(self, kind: str, recipe: list[str], make: Callable[[Path], None]) -> Path:
        digest = hashlib.sha256(" ".join([self.machine.suite, *recipe]).encode()).hexdigest()[:8]
        folder = CACHE / f"{self.machine.debian}-{kind}-{digest}"
        if not folder.exists():
            print(f"fetching the {self.machine.name} {kind} into {folder}", file=sys.stderr)
            draft = self.scratch / kind
            draft.mkdir()
            make(draft)
            draft.rename(folder)
        return folder

    def make_emulator(self, folder: Path) -> None:
        Archive(self.scratch, SUITE, host_architecture()).unpack(self.emulator_packages, folder)

    def make_tools(self, folder: Path) -> None:
        archive = Archive(self.scratch, self.machine.suite, host_architecture())
        archive.unpack(self.tool_packages, folder)
        (folder / "usr/bin/awk").symlink_to("mawk")

    def make_system(self, folder: Path) -> None:
        """The root file system: as a folder to compile against, and as a disk."""
        root = folder / "root"
        if self.is_port:
            self.port.make_root(root)
        else:
            archive = Archive(self.scratch, self.machine.suite, self.machine.debian)
            archive.unpack(self.guest_packages, root)
            (root / "usr/bin/awk").symlink_to("busybox")
            make_links_relative(root)
        for name in ("passwd", "group"):
            shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
        mke2fs = ["mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root]
        output(*inside(self.emulator, *mke2fs, folder / "disk", "2G", as_root=True))

    def make_kernel(self, folder: Path) -> None:
        archive = Archive(self.scratch, self.machine.kernel_suite, self.machine.debian)
        unpacked = self.scratch / "unpacked"
        failure = SetupError(f"the mirror has no {self.machine.flavour} kernel")
        # A mirror may list a kernel that it does not hold yet.
        for release in archive.kernel_releases(self.machine.flavour):
            try:
                if self.machine.module:
                    self.unpack_headers(archive, release)
                archive.unpack([f"linux-image-{release}"], unpacked, dependencies=False)
                break
            except SetupError as error:
                failure = error
        else:
            raise failure
        (folder / "release").write_text(release)
        shutil.copy(next(unpacked.glob("boot/vmlinu*")), folder / "image")
        self.write_initramfs(folder, unpacked)

    def build_kernel(self, folder: Path) -> None:
        self.port.make_kernel(folder / "image")
        self.write_initramfs(folder, folder)

    def write_initramfs(self, folder: Path, modules: Path) -> None:
        early = self.scratch / "initramfs"
        (early / "drivers").mkdir(parents=True)
        shutil.copy(self.system / "root/usr/bin/busybox", early)
        copy_drivers(modules, early / "drivers")
        (folder / "initramfs").write_bytes(self.cpio(early))

    def unpack_headers(self, archive: Archive, release: str) -> None:
        version = release.removesuffix(f"-{self.machine.flavour}")
        headers = [f"linux-headers-{release}", f"linux-headers-{version}-common"]
        archive.unpack(headers, self.tools, dependencies=False)
        native = Archive(self.scratch, self.machine.kernel_suite, host_architecture())
        native.unpack([f"linux-kbuild-{version}"], self.tools, dependencies=False)

    def cpio(self, folder: Path) -> bytes:
        argv = inside(self.emulator, "sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0")
        return subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, check=True).stdout

    def tool(self, name: str) -> Path:
        """A host program that does for this machine what NAME does for the host."""
        return self.build / "tools" / name

    def write_wrappers(self) -> None:
        root, triplet = self.system / "root", self.machine.triplet
        commands = {name: inside(self.tools, f"{triplet}-{name}") for name in CROSS_TOOLS}
        for name in ("gcc", "g++"):
            commands[name] += [f"--sysroot={root}", *self.machine.compiler_flags]
        for name in ("clang", "clang++"):
            linker = ["-Qunused-arguments", f"--ld-path={self.tool('ld')}"]
            commands[name] = [name, f"--target={triplet}", f"--sysroot={root}", *linker]
        commands["make"] = inside(self.tools, "make")
        commands["pkg-config"] = [
            "env",
            f"PKG_CONFIG_SYSROOT_DIR={root}",
            f"PKG_CONFIG_LIBDIR={root}/usr/lib/{triplet}/pkgconfig:{root}/usr/lib/pkgconfig",
            "pkg-config",
        ]
        self.tool("").mkdir(parents=True, exist_ok=True)
        for name, command in commands.items():
            draft = self.tool("draft")
            draft.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            draft.chmod(0o755)
            draft.rename(self.tool(name))

    def cross_build(self) -> None:
        """Brings our programs, the agent and the module up to date in build/NAME."""
        build = self.build.relative_to(CHECKOUT)
        names = {"CC": "gcc", "AR": "ar", "PKG_CONFIG": "pkg-config"}
        make = ["make", "-sk", f"-j{os.cpu_count()}", f"BUILD={build}", "guest-programs"]
        make += [f"{variable}={build}/tools/{name}" for variable, name in names.items()]
        if self.is_port:
            make.append("PORT=yes")
        if self.machine.module:
            headers = "/usr/src/linux-headers-" + (self.kernel / "release").read_text()
            cross = self.machine.triplet + "-"
            target = f"ARCH={self.machine.module} CROSS_COMPILE={cross} CC={cross}gcc AR={cross}ar"
            target += " CONFIG_DEBUG_INFO_BTF_MODULES="
            make += ["kmod", f"KMOD_ARCH={self.machine.module}"]
            make += [f"KBUILD={build}/tools/make -C {headers} {target}"]
        # An outer make's variables are for the host's build.
        environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MFLAGS")}
        environment.setdefault("CFLAGS", "-O2")  # debug info only slows the build
        with open(self.build / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if subprocess.run(make, cwd=CHECKOUT, env=environment, stdout=2).returncode != 0:
                raise SetupError(f"the build for {self.machine.name} failed")


def make_links_relative(root: Path) -> None:
    """The linker would follow an absolute symbolic link out of the folder."""
    for link in (root / "usr").glob("lib*/**/*.so*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def copy_drivers(unpacked: Path, folder: Path) -> None:
    """Copies those of DRIVERS that are modules, named so that each sorts after what it needs."""
    files = {path.name.split(".")[0].replace("-", "_"): path for path in unpacked.rglob("*.ko*")}
    copied: list[str] = []

    def copy(name: str) -> None:
        if name in copied or name not in files:
            return
        code = files[name].read_bytes()
        if files[name].suffix == ".xz":
            code = lzma.decompress(code)
        for needed in b",".join(re.findall(rb"\0depends=([^\0]*)", code)).decode().split(","):
            copy(needed.replace("-", "_"))
        (folder / f"{len(copied):02}-{name}.ko").write_bytes(code)
        copied.append(name)

    for name in DRIVERS:
        copy(name)
