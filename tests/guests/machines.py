"""The emulated machines. A new one is a line in MACHINES."""

from dataclasses import dataclass, replace

SUITE = "trixie"


@dataclass(frozen=True)
class Machine:
    name: str
    debian: str  # Debian's name for the architecture
    triplet: str
    qemu_package: str
    qemu: str
    console: str
    flavour: str  # of Debian's kernel; with none, the kernel and the libraries are built here
    suite: str = SUITE  # of its libraries and its compiler
    kernel_suite: str = SUITE
    packages: tuple[str, ...] = ()  # beyond those that every machine has
    module: str = ""  # the kernel's name for the architecture, where we have a module for it

    @property
    def arch(self) -> str:
        """As `uname -m` prints it."""
        return self.triplet.split("-")[0].replace("powerpc", "ppc")


X86_64 = Machine(
    "x86_64",
    "amd64",
    "x86_64-linux-gnu",
    "qemu-system-x86",
    "qemu-system-x86_64 -M q35 -cpu max",
    "ttyS0",
    "amd64",
    packages=("systemd", "dbus-broker", "dbus-system-bus-common"),
)

MACHINES = {
    machine.name: machine
    for machine in (
        Machine(
            "riscv64",
            "riscv64",
            "riscv64-linux-gnu",
            "qemu-system-riscv",
            "qemu-system-riscv64 -M virt -cpu rv64,v=true",
            "ttyS0",
            "riscv64",
            module="riscv",
        ),
        X86_64,
        replace(X86_64, name="x86_64-6.1", kernel_suite="bookworm"),
        Machine(
            "arm64",
            "arm64",
            "aarch64-linux-gnu",
            "qemu-system-arm",
            "qemu-system-aarch64 -M virt -cpu neoverse-n1",
            "ttyAMA0",
            "arm64",
        ),
        Machine(
            "ppc64le",
            "ppc64el",
            "powerpc64le-linux-gnu",
            "qemu-system-ppc",
            "qemu-system-ppc64 -M pseries,x-vof=on -cpu power10",
            "hvc0",
            "powerpc64le",
            suite="bookworm",
        ),
        Machine(
            "ppc64",
            "ppc64",
            "powerpc64-linux-gnu",
            "qemu-system-ppc",
            "qemu-system-ppc64 -M pseries,x-vof=on -cpu power10",
            "hvc0",
            "",
            suite="bookworm",
        ),
        Machine(
            "alpha",
            "alpha",
            "alpha-linux-gnu",
            "qemu-system-misc",
            "qemu-system-alpha -M clipper",
            "ttyS0",
            "",
            suite="bookworm",
        ),
    )
}
