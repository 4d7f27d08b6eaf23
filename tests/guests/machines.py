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
    cpu: str
    console: str
    flavour: str  # of Debian's kernel; with none, the kernel and the libraries are built here
    suite: str = SUITE  # of its libraries and its compiler
    kernel_suite: str = SUITE
    packages: tuple[str, ...] = ()  # beyond those that every machine has
    compiler_flags: tuple[str, ...] = ()
    module: str = ""  # the kernel's name for the architecture, where we have a module for it
    has_slots: bool = True

    @property
    def arch(self) -> str:
        """As `uname -m` prints it."""
        return self.triplet.split("-")[0].replace("powerpc", "ppc")


RISCV64 = Machine(
    "riscv64",
    "riscv64",
    "riscv64-linux-gnu",
    "qemu-system-riscv",
    "qemu-system-riscv64 -M virt",
    "rv64,v=true",
    "ttyS0",
    "riscv64",
    packages=("python3",),  # for the stress test, whose driver shares memory with its target
    module="riscv",
)
X86_64 = Machine(
    "x86_64",
    "amd64",
    "x86_64-linux-gnu",
    "qemu-system-x86",
    "qemu-system-x86_64 -M q35",
    "max",
    "ttyS0",
    "amd64",
    packages=(
        *("systemd", "dbus-broker", "dbus-system-bus-common"),
        *("systemd-journal-remote", "jq", "passwd"),  # for the manual's commands
    ),
)
ARM64 = Machine(
    "arm64",
    "arm64",
    "aarch64-linux-gnu",
    "qemu-system-arm",
    "qemu-system-aarch64 -M virt",
    "max,pauth-impdef=on",
    "ttyAMA0",
    "arm64",
)
PPC64LE = Machine(
    "ppc64le",
    "ppc64el",
    "powerpc64le-linux-gnu",
    "qemu-system-ppc",
    "qemu-system-ppc64 -M pseries,x-vof=on",
    "power10",
    "hvc0",
    "powerpc64le",
    suite="bookworm",
)
ALPHA = Machine(
    "alpha",
    "alpha",
    "alpha-linux-gnu",
    "qemu-system-misc",
    "qemu-system-alpha -M clipper",
    "ev67",
    "ttyS0",
    "",
    suite="bookworm",
    # Without -mbwx a byte store rewrites its neighbours. -static needs --no-relax.
    compiler_flags=("-mbwx", "-Wl,--no-relax"),
    has_slots=False,
)

# A name with a dash is a variant, which shares the build of the name before the dash.
MACHINES = {
    machine.name: machine
    for machine in (
        RISCV64,
        X86_64,
        replace(X86_64, name="x86_64-6.1", kernel_suite="bookworm"),
        ARM64,
        replace(ARM64, name="arm64-a72", cpu="cortex-a72", module="arm64"),
        PPC64LE,
        replace(PPC64LE, name="ppc64le-power9", cpu="power9", has_slots=False),
        replace(PPC64LE, name="ppc64", debian="ppc64", triplet="powerpc64-linux-gnu", flavour=""),
        ALPHA,
    )
}
