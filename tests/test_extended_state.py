"""x86's registers in the XSAVE area, whose layout depends on the CPU, under debugd-gdbserver."""

import os
import re
import subprocess

import pytest

AVX512_READ = ["$k1", "$zmm16.v8_int64[7]", "$zmm3.v8_int64[7]"]
AVX512_WRITTEN = ["$k1", "$zmm16.v8_int64[7]"]


def read_and_write(server, command, read, written):
    """Checks that each register in `read` holds 0x1230, and sets each in `written` to 0x5550."""
    commands = [f"target remote | exec {server} stdio {' '.join(map(str, command))}", "continue"]
    commands += [f"print/x {name}" for name in read]
    commands += [*(f"set {name} = 0x5550" for name in written), "continue"]
    argv = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", command[0]]
    argv += [word for line in commands for word in ("-ex", line)]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert re.findall(r"^\$\d = (.*)", done.stdout, re.M) == ["0x1230"] * len(read)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "feature, read, written, held",
    [
        ("pku", ["$pkru"], ["$pkru"], "0x5550 0"),
        ("avx512f", AVX512_READ, AVX512_WRITTEN, "0x5550 0x5550"),
    ],
)
def test_gdb_and_the_program_agree_on_a_register(
    machine, on_x86_host, compile_program, feature, read, written, held
):
    if feature not in machine.read("/proc/cpuinfo").split():
        pytest.skip(f"this CPU has no {feature}")
    command = [compile_program("extended_state.c"), feature]
    output = read_and_write(machine.program("debugd-gdbserver"), command, read, written)
    assert f"holds {held}\n" in output


@pytest.fixture(scope="module")
def cpuid_sites(machine):
    dump = ["objdump", "--disassemble=component_offset", machine.program("debugd-gdbserver")]
    listing = subprocess.run(dump, capture_output=True, text=True).stdout
    return " ".join(re.findall(r"^ *(\w+):.*\tcpuid", listing, re.M))


@pytest.mark.unsanitized("a preloaded library replaces parts of its code")
@pytest.mark.parametrize(
    "layout",
    ["2432 832 896 1408", "2440 832 896 1408", "2688 1088 1152 1664", "11008 1088 1152 1664"],
    ids=["Zen 4", "Zen 4 with keys", "Skylake", "Sapphire Rapids"],
)
def test_avx512_in_the_layout_of_another_cpu(
    machine, on_x86_host, compile_program, cpuid_sites, tmp_path, layout
):
    if "avx" not in machine.read("/proc/cpuinfo").split():
        pytest.skip("this CPU has no AVX")
    server = machine.program("debugd-gdbserver")
    stand_in = (
        f"env LD_PRELOAD={compile_program('other_cpu.c', '-shared', '-fPIC')}"
        f" XSAVE_LAYOUT='{layout}' XSAVE_LOG={tmp_path / 'log'}"
        f" CPUID_PROGRAM={os.path.basename(server)} CPUID_SITES='{cpuid_sites}' {server}"
    )
    command = [compile_program("extended_state.c"), "none"]
    read_and_write(stand_in, command, AVX512_READ, AVX512_WRITTEN)
    assert (tmp_path / "log").read_text() == "0x5550 0x5550"
