"""One booted emulated machine, with no network. It offers what support.machine.Host does."""

import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterable

from guests.debian import SetupError, inside
from guests.link import Link, identity
from guests.machines import MACHINES, Machine
from guests.parts import CHECKOUT, Parts

HERE = Path(__file__).resolve().parent
MODULES = {"riscv": "kmod/debugd_sdtrig.ko", "arm64": "kmod-arm64/debugd_exclusive.ko"}
PATIENCE = 300  # seconds


def find_machine(name: str) -> Machine:
    if name not in MACHINES:
        raise SetupError(f"there is no machine {name}: choose from {', '.join(MACHINES)}")
    return MACHINES[name]


def prepare(name: str) -> None:
    """Fetches and builds what a boot needs. The first time, that takes minutes."""
    Parts(find_machine(name)).cross_build()


class Guest:
    is_host = False

    def __init__(
        self,
        name: str,
        shares: Iterable[Path],
        kernel_arguments: str = "",
        systemd: bool = False,
        module: bool = True,
        cpus: int = 2,
    ) -> None:
        """The checkout and each of `shares` has the same path there as here."""
        self.machine = find_machine(name)
        if systemd and "systemd" not in self.machine.packages:
            raise SetupError(f"the {name} machine has no systemd: use x86_64")
        self.name, self.arch, self.has_systemd = name, self.machine.arch, systemd
        self.cpus = cpus
        self.parts = Parts(self.machine)
        self.parts.cross_build()
        ours = self.machine.module and module
        self.module = self.parts.build / MODULES[self.machine.module] if ours else None
        self.has_slots = self.machine.has_slots and (module or self.machine.module != "riscv")
        self.shares = sorted({CHECKOUT, self.parts.build, *shares})
        self.folder = Path(tempfile.mkdtemp(prefix="debugd-guest-"))
        self.write_initramfs()
        self.boot(kernel_arguments)

    def write_initramfs(self) -> None:
        early = self.folder / "early"
        early.mkdir()
        shutil.copy(HERE / "init", early)
        agent = self.parts.build / "agent"
        values = {"AGENT": agent, "MODULE": self.module, "SYSTEMD": self.has_systemd}
        lines = [f"{name}={shlex.quote(str(value or ''))}" for name, value in values.items()]
        lines.append("mount_shares() {")
        for index, share in enumerate(self.shares):
            # Only the build may be cached: both sides write to the other folders.
            cache = "loose" if share == self.parts.build else "none"
            lines.append(shlex.join(["share", f"share{index}", str(share), cache]))
        (early / "settings").write_text("\n".join([*lines, "}\n"]))
        cached = (self.parts.kernel / "initramfs").read_bytes()
        (self.folder / "initramfs").write_bytes(cached + self.parts.cpio(early))

    def qemu_command(self, port: int, kernel_arguments: str) -> list[str]:
        def escaped(path: Path) -> str:
            return str(path).replace(",", ",,")

        argv = [*self.machine.qemu.split(), "-cpu", self.machine.cpu]
        argv += "-accel tcg -m 2G -nodefaults -display none -nic none -no-reboot".split()
        argv += ["-smp", str(self.cpus)]
        argv += ["-serial", f"file:{self.folder}/console"]
        argv += ["-kernel", f"{self.parts.kernel}/image", "-initrd", f"{self.folder}/initramfs"]
        argv += ["-append", f"console={self.machine.console} quiet panic=-1 {kernel_arguments}"]
        disk = escaped(self.parts.system / "disk")
        argv += ["-drive", f"file={disk},format=raw,if=none,id=disk,snapshot=on"]
        argv += ["-device", "virtio-blk-pci,drive=disk", "-device", "virtio-serial-pci"]
        argv += ["-chardev", f"socket,id=port,fd={port}", "-device", "virtserialport,chardev=port"]
        for index, share in enumerate(self.shares):
            options = f"mount_tag=share{index},security_model=none,multidevs=remap"
            argv += ["-virtfs", f"local,path={escaped(share)},{options}"]
        return inside(self.parts.emulator, *argv)

    def boot(self, kernel_arguments: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs, open(self.folder / "qemu", "w") as log:
            self.qemu = subprocess.Popen(
                self.qemu_command(theirs.fileno(), kernel_arguments),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the command
            )
        self.link = Link(ours, self.folder / "link", f"{self.parts.build}:/usr/sbin:/usr/bin")
        if not self.link.wait_for(lambda: self.link.ready, PATIENCE):
            console = self.console()
            self.close()
            raise SetupError(f"the {self.machine.name} machine did not boot:\n{console}")

    def console(self) -> str:
        """What QEMU and the kernel have printed."""
        logs = [self.folder / "qemu", self.folder / "console"]
        return "".join(log.read_text(errors="replace") for log in logs if log.exists())

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
        shutil.rmtree(self.folder)

    def program(self, name: str) -> Path:
        return self.parts.build / name

    def tool(self, name: str) -> list[str]:
        return [str(self.parts.tool(name))]

    def command(self, argv: Iterable[object]) -> list[str]:
        relay = [sys.executable, "-IS", HERE / "relay.py", self.folder / "link"]
        return [str(word) for word in (*relay, *argv)]

    def pid(self, process: "subprocess.Popen[Any]") -> int:
        relay = identity(process.pid)
        if not self.link.wait_for(lambda: relay in self.link.pids, PATIENCE):
            raise ProcessLookupError(f"{process.args!r} did not start")
        return self.link.pids[relay]

    def output(self, argv: list[object], failure: type[OSError]) -> str:
        command = self.command(argv)
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/")
        if result.returncode != 0:
            raise failure(result.stderr.decode(errors="replace"))
        return result.stdout.decode(errors="replace")

    def kill(self, pid: int, signal: int) -> None:
        self.output(["busybox", "kill", f"-{int(signal)}", pid], ProcessLookupError)

    def read(self, path: object) -> str:
        return self.output(["busybox", "cat", path], FileNotFoundError)
