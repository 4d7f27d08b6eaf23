"""Each decoder against objdump's reading of real code, and against QEMU's running of it."""

import json
import random
import re
import subprocess

import pytest

from support.build import PROGRAMS, TOOLS
from support.objdump import ALPHA_NAMES, PORTS

# Data; then what only firmware, debuggers and drivers run, and forms that no compiler emits.
LEFT_OUT = re.compile(
    r"\.|\(bad\)|dcps|hlt$|smc|hvc|tcancel|(ld|st)64b|pal1|jcr|b\w*(tar|(?<!^b)a|^bla)l?[-+]?$"
    r"|ba$|twu|tlbie|hash|h?rf|u?rfid|(l|st)[bhwd]z?cix|l[wd]at|st[wd]at|(l|st)mw|(l|st)sw"
)


def difference(insn, code, meaning, registers):
    if insn["length"] != len(code):
        return "length"
    if insn["flow"] != meaning.flow or insn.get("target") != meaning.target:
        return "flow"
    if meaning.memory is None:
        if insn["memory"]:
            return "an access too many"
    elif not any(meaning.memory.items() <= operand.items() for operand in insn["memory"]):
        return f"no access like {meaning.memory}"
    if not registers.intersection(meaning.writes) <= set(insn["writes"].split()):
        return "written registers"
    return None


def compare(port, path):
    """The decoded instructions, once they all agree with objdump."""
    listing = [line for line in port.disassemble(path) if not LEFT_OUT.match(line[2])]
    request = "".join(f"{address:x} {code.hex(' ')}\n" for address, code, _, _ in listing)
    command = [TOOLS / "decode", path]
    answer = subprocess.run(command, input=request, capture_output=True, text=True, check=True)
    names, *decoded = json.loads("[" + ",".join(answer.stdout.splitlines()) + "]")
    registers, faults = set(names.split()), {}
    for (address, code, name, operands), insn in zip(listing, decoded, strict=True):
        meaning = port.meaning(name, operands, address + len(code))
        if not meaning:
            continue
        if fault := difference(insn, code, meaning, registers) if insn else "not decoded":
            faults[name] = f"{code.hex()} {name} {operands}: {fault}: {insn}"
    assert not faults, "\n".join(faults.values())
    return [insn for insn in decoded if insn]


def share_with_text(decoded):
    return sum(not insn["text"].startswith(".insn") for insn in decoded) / len(decoded)


@pytest.mark.parametrize("arch", PORTS)
def test_libc_agrees_with_objdump(arch):
    decoded = compare(PORTS[arch], PORTS[arch].libc)
    assert len(decoded) > 50_000
    assert share_with_text(decoded) > 0.99


@pytest.mark.parametrize(
    "arch, flags, wanted",
    [
        ("x86_64", "-march=skylake-avx512 -mprefer-vector-width=512", ["vpermt2", "popcnt"]),
        ("riscv64", "-march=rv64gcv_zba_zbb_zbs", ["vl", "vs", "sh2add", "cpop", "amoor"]),
        ("arm64", "-march=armv8.4-a+sve", ["ld1w", "st1d", "ldset", "casal", "ldap"]),
        ("arm64", "-march=armv8-a -mno-outline-atomics", ["ld3", "st2", "ldaxr", "stlxr"]),
        ("ppc64le", "-mcpu=power10", ["lxv", "stxv", "pld", "lharx"]),
    ],
)
def test_extensions_agree_with_objdump(tmp_path, arch, flags, wanted):
    port, built = PORTS[arch], tmp_path / "mix.o"
    command = ["clang-19", "-target", port.triplet, "-O2", "-fPIC", "-ffreestanding", "-c"]
    subprocess.run(
        [*command, *flags.split(), PROGRAMS / "instruction_mix.c", "-o", built], check=True
    )
    texts = [insn["text"] for insn in compare(port, built)]
    assert [start for start in wanted if not any(t.startswith(start) for t in texts)] == []


@pytest.mark.parametrize(
    "arch, machine",
    [("arm64", ""), ("ppc64le", ".machine power10"), ("alpha", ".arch ev6")],
)
def test_random_words_agree_with_objdump(tmp_path, arch, machine):
    port, built, generator = PORTS[arch], tmp_path / "words.o", random.Random(1)
    directive = ".inst" if arch == "arm64" else ".long"
    words = (f"{directive} {generator.getrandbits(32)}\n" for _ in range(30_000))
    source = machine + "\n" + "".join(words)
    subprocess.run([f"{port.triplet}-as", "-o", built], input=source, text=True, check=True)
    assert len(compare(port, built)) > 5_000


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


@pytest.mark.parametrize("arch", LOGGED)
def test_steps_agree_with_qemu(tmp_path, arch):
    port, program = PORTS[arch], tmp_path / "busy"
    flags = ["-O2", "-static", "-Wl,--no-relax" if arch == "alpha" else "-g"]
    subprocess.run(
        [f"{port.triplet}-gcc", *flags, PROGRAMS / "busy_libc.c", "-o", program], check=True
    )
    emulate = [port.qemu, "-d", "cpu,nochain", "-D", "/dev/stdout", program]
    # Older and newer QEMU's names for one instruction a block.
    settings = {"QEMU_SINGLESTEP": "1", "QEMU_ONE_INSN_PER_TB": "1", "PATH": "/usr/bin"}
    if arch == "arm64":
        settings["QEMU_CPU"] = "cortex-a72"
    with subprocess.Popen(emulate, stdout=subprocess.PIPE, env=settings) as qemu:
        command = [TOOLS / "replay", program, *LOGGED[arch].split()]
        replay = subprocess.run(command, stdin=qemu.stdout, capture_output=True, text=True)
    assert replay.returncode == 0, replay.stderr
    checked = json.loads(replay.stdout)
    assert checked["steps"] > 100_000
    assert checked["sums"] > 10_000 and checked["loads"] > 5_000 and checked["sequences"] >= 20
