"""Runs a static program of another architecture under qemu-user, through tests/tools/replay.c."""

import json
import subprocess

from support.build import PROGRAMS, TOOLS
from support.objdump import ALPHA_NAMES, PORTS

# For each register in QEMU's log: the word before it, or - if it follows the last; then our name.
RISCV_NAMES = "ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11"
RISCV_LOG = " ".join(f"{name} {name}" for name in f"pc {RISCV_NAMES} t3 t4 t5 t6".split())
ARM64_LOG = " ".join(f"X{i:02} x{i}" for i in range(31))
PPC64_LOG = " ".join(f"- r{i}" if i % 4 else f"GPR{i:02} r{i}" for i in range(32))
ALPHA_LOG = " ".join(f"{name} r{i}" for i, name in enumerate(ALPHA_NAMES.split()))
LOGGED = {
    "riscv64": RISCV_LOG,
    "arm64": f"PC pc {ARM64_LOG} SP sp PSTATE cpsr",
    "ppc64le": f"NIP pc LR lr CTR ctr {PPC64_LOG} CR cr",
    "ppc64": f"NIP pc LR lr CTR ctr {PPC64_LOG} CR cr",
    "alpha": f"PC pc {ALPHA_LOG} gp gp sp sp",
}


def cross_compile(arch, source, output, *flags):
    linking = ["-static", *["-Wl,--no-relax"] * (arch == "alpha")]
    command = [f"{PORTS[arch].triplet}-gcc", "-g", "-O2", *linking, *flags, PROGRAMS / source]
    subprocess.run([*command, "-o", output], check=True)
    return output


def replay(arch, program):
    """A line for each access, and the counts of what was checked."""
    emulate = [PORTS[arch].qemu, "-d", "cpu,nochain", "-D", "/dev/stdout", program]
    # Older and newer QEMU's names for one instruction a block.
    settings = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1", "PATH": "/usr/bin"}
    if arch == "arm64":
        settings["QEMU_CPU"] = "cortex-a72"
    with subprocess.Popen(emulate, stdout=subprocess.PIPE, env=settings) as qemu:
        command = [TOOLS / "replay", program, *LOGGED[arch].split()]
        result = subprocess.run(command, stdin=qemu.stdout, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout, json.loads(result.stderr)
