"""x86's registers in the XSAVE area, whose layout depends on the CPU, under debugd-gdbserver."""

import re
import subprocess

import pytest


@pytest.mark.parametrize(
    "feature, read, written, held",
    [
        ("pku", ["$pkru"], ["$pkru"], "0x5550 0"),
        (
            "avx512f",
            ["$k1", "$zmm16.v8_int64[7]", "$zmm3.v8_int64[7]"],
            ["$k1", "$zmm16.v8_int64[7]"],
            "0x5550 0x5550",
        ),
    ],
)
def test_gdb_and_the_program_agree_on_a_register(
    machine, on_x86_host, compile_program, feature, read, written, held
):
    if feature not in machine.read("/proc/cpuinfo").split():
        pytest.skip(f"this CPU has no {feature}")
    program = compile_program("extended_state.c")
    server = machine.program("debugd-gdbserver")
    commands = [f"target remote | exec {server} stdio {program} {feature}", "continue"]
    commands += [f"print/x {name}" for name in read]
    commands += [*(f"set {name} = 0x5550" for name in written), "continue"]
    argv = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", program]
    argv += [word for command in commands for word in ("-ex", command)]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert re.findall(r"^\$\d = (.*)", done.stdout, re.M) == ["0x1230"] * len(read)
    assert f"holds {held}\n" in done.stdout + done.stderr
