"""Each decoder against objdump's reading of real code, and against QEMU's running of it."""

import json
import random
import re
import subprocess

import pytest

from support.build import PROGRAMS, TOOLS
from support.objdump import PORTS
from support.replay import LOGGED, cross_compile, replay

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


@pytest.mark.parametrize("arch", LOGGED)
def test_steps_agree_with_qemu(tmp_path, arch):
    _, checked = replay(arch, cross_compile(arch, "busy_libc.c", tmp_path / "busy"))
    assert checked["steps"] > 100_000
    assert checked["sums"] > 10_000 and checked["loads"] > 5_000 and checked["sequences"] >= 20
