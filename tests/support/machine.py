"""The machine that end-to-end tests run their programs on. pytest itself stays on the host."""

import os
import platform
import subprocess
from pathlib import Path

from support import build


def shell(machine, script):
    """The output of a script that must succeed."""
    return subprocess.check_output(machine.command(["sh", "-ec", script]), text=True)


def address_of(machine, program, name):
    symbols = subprocess.check_output([*machine.tool("nm"), program], text=True)
    return "0x" + next(
        line.split()[0] for line in symbols.splitlines() if line.endswith(f" {name}")
    )


class Host:
    is_host = True
    name = arch = platform.machine()
    has_systemd = False  # as process 1, and ours to command
    has_slots = True
    module = None  # the path of our kernel module, where it is loaded

    def program(self, name):
        """The path of one of our programs, as built for this machine."""
        return build.UNDER_TEST / name

    def tool(self, name):
        """The host argv of gcc, g++, clang, objdump, strip... for this machine's programs."""
        return [name]

    def command(self, argv):
        """The host argv that runs argv on this machine, for subprocess.Popen or run."""
        return [str(word) for word in argv]

    def pid(self, process):
        """The pid, on this machine, of a Popen of `command`."""
        return process.pid

    def kill(self, pid, signal):
        """Raises ProcessLookupError if there is no such process."""
        os.kill(pid, signal)

    def read(self, path):
        """The text of a file, such as one in /proc. Raises OSError if there is none."""
        return Path(path).read_text(errors="replace")


class HostAsI386(Host):
    """The programs that are watched have 32 bits. Ours are the host's."""

    name = arch = "i386"

    def tool(self, name):
        if name in ("gcc", "g++", "clang", "clang++"):
            return [name, "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"]
        return [name]
