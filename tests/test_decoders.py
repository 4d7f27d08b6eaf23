"""Each decoder against objdump's reading of real code, and against QEMU's running of it."""

import json
import random
import re
import subprocess

import pytest

from support.build import PROGRAMS, TOOLS, UNDER_TEST
from support.machine import HostAsI386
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


def compare(port, path, objdump=None):
    """The decoded instructions, once they all agree with objdump."""
    listing = [line for line in port.disassemble(path, objdump) if not LEFT_OUT.match(line[2])]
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


@pytest.fixture
def compare_words(tmp_path, machine):
    """An emulated machine's binutils are used for its architecture: they may be the newer."""

    def run(arch, preamble, words):
        port, built = PORTS[arch], tmp_path / "words.o"
        is_own = not machine.is_host and machine.machine.triplet == port.triplet
        assembler, objdump = (
            machine.tool(name)[0] if is_own else f"{port.triplet}-{name}"
            for name in ("as", "objdump")
        )
        trial = subprocess.run([assembler, "-o", built], input=preamble + "\n", text=True)
        if trial.returncode:
            pytest.skip(f"these binutils are too old: make test-guests GUESTS={arch}")
        source = "\n".join([preamble, *words, ""])
        subprocess.run([assembler, "-o", built], input=source, text=True, check=True)
        return compare(port, built, objdump)

    return run


def random_words(directive, count, fixed=0, mask=0):
    generator = random.Random(1)
    return [f"{directive} {generator.getrandbits(32) & ~mask | fixed}" for _ in range(count)]


@pytest.mark.parametrize(
    "arch, preamble, directive",
    [
        ("arm64", "", ".inst"),
        ("ppc64le", ".machine power10", ".long"),
        ("ppc64", ".machine power10", ".long"),
        ("alpha", ".arch ev6", ".long"),
    ],
)
def test_random_words_agree_with_objdump(compare_words, arch, preamble, directive):
    assert len(compare_words(arch, preamble, random_words(directive, 30_000))) > 5_000


def test_arm64_atomics_of_16_bytes_agree_with_objdump(compare_words):
    words = random_words(".inst", 30_000, 0x19000000, 0x3B000000)
    words += random_words(".inst", 3_000, 0x19000800, 0x3F20EC00)
    words += random_words(".inst", 300, 0x99800800, 0xBFBFFC00)
    decoded = compare_words("arm64", ".arch armv9-a+lse128+rcpc3", words)
    names = {insn["text"].split()[0] for insn in decoded}
    assert names >= {"swpp", "ldsetpal", "ldiapp", "stilp", "ldapr", "stlr", "ldapur", "rcwcas"}


def test_riscv64_cache_block_operations_agree_with_objdump(compare_words):
    names = ["zero", "clean", "flush", "inval"]
    words = [f"cbo.{name} (x{base})" for name in names for base in range(32)]
    decoded = compare_words("riscv64", '.attribute arch,"rv64gc_zicbom_zicboz"', words)
    assert [insn["text"].split()[0] for insn in decoded] == [word.split()[0] for word in words]
    assert [operand["size"] for insn in decoded for operand in insn["memory"]] == [64] * 32


def test_every_compressed_riscv64_word_agrees_with_objdump(compare_words):
    words = [f".insn 2,{word}" for word in range(1 << 16) if word & 3 != 3]
    decoded = compare_words("riscv64", '.attribute arch,"rv64gc_zba_zbb_zcb"\nc.lbu a0,(a0)', words)
    names = {insn["text"].split()[0] for insn in decoded}
    assert len(decoded) > 40_000 and names >= {"lbu", "lhu", "lh", "sb", "sh", "mul", "zext.w"}


def names_in(listing):
    """By address. Versions are left out, as is the dot of code that has a descriptor."""
    found = re.findall(r"^ *([0-9a-f]+)\b.*\b(?:0x)?([0-9a-f]+) <\.?(.+?)>", listing, re.M)
    return {pc: (target, re.sub(r"@+GLIBC[^+]*", "", name)) for pc, target, name in found}


@pytest.mark.parametrize("linking", ["-pie", "-no-pie"])
@pytest.mark.parametrize("arch", PORTS)
def test_addresses_are_named_as_objdump_names_them(tmp_path, arch, linking):
    triplet, program = PORTS[arch].triplet, tmp_path / "named"
    compiler = HostAsI386().tool("gcc") if arch == "i386" else [f"{triplet}-gcc"]
    source = PROGRAMS / "named_addresses.c"
    flags = ["-g", "-O2", linking, "-fPIE" if linking == "-pie" else "-fno-pie"]
    subprocess.run([*compiler, *flags, source, "-o", program], check=True)
    text = subprocess.check_output(
        [UNDER_TEST / "debugdctl", "annotate", program, "main"], text=True
    )
    ours, pcs = names_in(text), re.findall(r"^ +([0-9a-f]+) ", text, re.M)
    listing = subprocess.check_output([f"{triplet}-objdump", "-d", program], text=True)
    # Alpha's jsr holds only a hint of its target.
    theirs = names_in(re.sub(r".*\tjsr\t.*", "", listing))
    # objdump counts from the nearest symbol, whether or not that reaches the address.
    wanted = re.compile(r"(main|tick|table)\b|(counter|flag|stdout)$|.*plt")
    assert len(ours) >= 3 and all(theirs[pc][0] == address for pc, (address, _) in ours.items())
    for pc in theirs.keys() & pcs:
        assert ours.get(pc) == theirs[pc] or not wanted.match(theirs[pc][1]), (pc, theirs[pc], text)


@pytest.mark.parametrize("arch", LOGGED)
def test_steps_agree_with_qemu(tmp_path, arch):
    _, checked = replay(arch, cross_compile(arch, "busy_libc.c", tmp_path / "busy"))
    assert checked["steps"] > 100_000
    assert checked["sums"] > 10_000 and checked["loads"] > 5_000 and checked["sequences"] >= 20
